"""Tables, JSON and plots. They format results and decide nothing."""
