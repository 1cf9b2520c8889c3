//! What a key covers, and what may leave the machine.
