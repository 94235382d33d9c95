"""Everything that leans on private parts of TFDS. docs/architecture.md says why each is needed."""
