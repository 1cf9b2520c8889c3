//! Outside services and formats, as their own documents describe them.

mod robomimic;
mod spaces;
