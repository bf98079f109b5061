"""Built-in scenarios, as TOML files in the format that users write."""
