"""The benchmark's harness. docs/benchmark.md describes the method."""
