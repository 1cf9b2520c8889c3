//! What `export` hands over, and how it behaves on any reading.
