//! The shell commands that users give, and their children.
