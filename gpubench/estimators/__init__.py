"""Our scikit-learn estimators: validation, labels and the choice of device."""
