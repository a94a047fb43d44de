"""The conformance kit: cases as data, and the interpreter that runs them against a peer."""
