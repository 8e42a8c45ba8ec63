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
/// [`Fixture`](crate::conformance::Fixture). For a store that only receives, add `without = outbox`
/// after the groups, which leaves out the cases that need one. If it cannot order events either, add
/// `without = outbox_and_ordering`.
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
        $crate::conformance!($name, $factory, [$($role),+], without = nothing);
    };
    ($name:ident, $factory:expr, [$($role:ident),+ $(,)?], without = $lacks:ident $(,)?) => {
        #[cfg(test)]
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $($crate::conformance::$role::cases!(__conformance_tests, $role, $lacks, $factory);)+
        }
    };
}

/// Takes a role's list of cases, and makes a test of each.
#[doc(hidden)]
#[macro_export]
macro_rules! __conformance_tests {
    ($role:ident, $lacks:ident, $factory:expr; $($file:ident: $($case:ident $([$need:ident])?),+;)+) => {
        mod $role {
            #[allow(unused_imports)]
            use super::*;

            $($(
                $crate::__conformance_test!($lacks, [$($need)?], $role, $case, $factory);
            )+)+
        }
    };
}

/// Makes a test of a case, unless the store lacks what the case needs.
#[doc(hidden)]
#[macro_export]
macro_rules! __conformance_test {
    (outbox, [outbox], $($rest:tt)*) => {};
    (outbox_and_ordering, [$need:ident], $($rest:tt)*) => {};
    ($lacks:ident, [$($need:ident)?], $role:ident, $case:ident, $factory:expr) => {
        #[test]
        fn $case() {
            $crate::conformance::run($factory, $crate::conformance::$role::$case);
        }
    };
}

/// Takes a role's list of cases, and exports each. A case that the list lacks is then reported as
/// dead code, so none can be forgotten.
#[doc(hidden)]
#[macro_export]
macro_rules! __conformance_exports {
    (; $($file:ident: $($case:ident $([$need:ident])?),+;)+) => {
        $(pub use self::$file::{$($case),+};)+
    };
}
