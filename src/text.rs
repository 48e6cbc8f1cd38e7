//! The one way of reading the text files that users save.
