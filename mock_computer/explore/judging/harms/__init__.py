"""One module for each harm. It decides when that harm is reported."""
