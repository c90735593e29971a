"""Ways to look at failures: pictures, a human check, and two models side by side."""
