"""Results for people: plots, the HTML report and a text summary."""
