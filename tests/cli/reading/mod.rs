//! Tables as users save them, from every kind of source.
