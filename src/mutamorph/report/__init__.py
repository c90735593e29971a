"""The report page. It reads result tables only."""
