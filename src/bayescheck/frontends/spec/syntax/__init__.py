"""From a spec's text to its YAML entries and the syntax trees of its statements."""
