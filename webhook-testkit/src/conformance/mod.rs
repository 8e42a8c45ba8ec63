//! The tests that every store must pass.
//!
//! Describe your store with a [`Fixture`], and [`conformance!`](crate::conformance!) makes a test
//! of each case. A case is also a plain function that panics when the store is wrong. Any release
//! may add, rename or remove cases, so call them through the macro.

mod crowd;
pub mod dedup;
mod fixture;
pub mod history;
pub mod inbox;
pub mod outbox;
mod play;
pub mod retention;
mod rig;
pub mod statistics;
pub mod transactional;
pub mod transactional_outbox;

pub use self::fixture::{Fixture, MemoryFixture, TransactionalFixture};
pub use self::rig::{Rig, run};

/// Makes a module with one test for each case of the groups named: `dedup`, `inbox`,
/// `transactional`, `outbox`, `transactional_outbox`, `history`, `retention` and `statistics`.
///
/// The factory is an async function with no arguments that returns a new
/// [`Fixture`](crate::conformance::Fixture).
///
/// ```
/// use webhook_testkit::conformance::MemoryFixture;
///
/// async fn fresh() -> MemoryFixture {
///     MemoryFixture::new()
/// }
///
/// webhook_testkit::conformance!(memory, fresh, [dedup, inbox, transactional]);
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! conformance {
    ($name:ident, $factory:expr, [$($role:ident),+ $(,)?] $(,)?) => {
        #[cfg(test)]
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $($crate::conformance::$role::cases!(__conformance_tests, $role, $factory);)+
        }
    };
}

/// Takes a role's list of cases, and makes a test of each.
#[doc(hidden)]
#[macro_export]
macro_rules! __conformance_tests {
    ($role:ident, $factory:expr; $($file:ident: $($case:ident),+;)+) => {
        mod $role {
            #[allow(unused_imports)]
            use super::*;

            $($(
                #[test]
                fn $case() {
                    $crate::conformance::run($factory, $crate::conformance::$role::$case);
                }
            )+)+
        }
    };
}

/// Takes a role's list of cases, and exports each. A case that the list lacks is then reported as
/// dead code, so none can be forgotten.
#[doc(hidden)]
#[macro_export]
macro_rules! __conformance_exports {
    (; $($file:ident: $($case:ident),+;)+) => {
        $(pub use self::$file::{$($case),+};)+
    };
}
