"""Gets answers and verdicts: plan, de-duplicate, decode, execute, log and resume."""
