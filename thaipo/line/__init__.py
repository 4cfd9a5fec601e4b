"""Everything that knows LINE's formats."""
