"""The paper's published figures and claims."""
