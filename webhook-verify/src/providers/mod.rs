//! The providers, each as a function from its secrets to a [`Verifier`].

pub mod catalogue;

use webhook_core::{Provider, Secret, SecretError, Verifier};

macro_rules! providers {
    ($($name:ident),*) => {
        $(
            #[doc = concat!("Verifies requests from [`catalogue::", stringify!($name), "`].")]
            pub fn $name(
                secrets: impl IntoIterator<Item = Secret>,
            ) -> Result<Verifier, SecretError> {
                catalogue::$name().verifier(secrets)
            }
        )*

        /// Every provider in the catalogue.
        pub fn all() -> Vec<Provider> {
            vec![$(catalogue::$name()),*]
        }
    };
}

providers!(standard, svix, stripe, github);

/// The provider that has this name, in any letter case.
pub fn by_name(name: &str) -> Option<Provider> {
    all().into_iter().find(|provider| provider.name().eq_ignore_ascii_case(name.trim()))
}
