"""Kernel SVM, one against one."""
