//! The declarations of settings and of their choices.

/// Declares a struct of settings. Each has a line of help, a type, a default, and after `=>` any
/// of the rules that [`Field`](crate::settings::Field) has methods for.
#[macro_export]
macro_rules! settings {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[doc = $help:literal])+ $field:ident: $ty:ty = $default:expr $(=> $($rule:ident($($arg:expr),*)).+)?;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[doc = $help])+ pub $field: $ty,)*
        }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $crate::settings::Settings for $name {
            fn fields() -> Vec<$crate::settings::Field> {
                vec![$(
                    $crate::settings::Field::new::<$ty>(stringify!($field), concat!($($help),+), $default)
                        $($(.$rule($($arg),*))+)?,
                )*]
            }

            fn from_values(values: &$crate::settings::Values) -> Self {
                serde::Deserialize::deserialize(values).expect("the values were checked against the fields")
            }
        }
    };
}

/// Declares an enum whose variants are written as words in a pipeline file.
#[macro_export]
macro_rules! choice {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl $crate::settings::Setting for $name {
            const CHOICES: &[&str] = &[$($word),+];

            fn expected() -> String {
                format!("one of `{}`", Self::CHOICES.join("`, `"))
            }
        }
    };
}
