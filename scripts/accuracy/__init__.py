"""The measurements behind the accuracy pages."""
