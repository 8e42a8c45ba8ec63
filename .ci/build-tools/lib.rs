//! Select this empty package beside another to check that one alone.
//!
//! Cargo would otherwise choose fewer features for `syn` and `cc`, and build every macro and C library
//! again. Being a macro crate, this one changes no feature of the code that is checked.
