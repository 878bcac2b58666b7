//! For tests: a broker in memory, and what every inbox and target must pass.
