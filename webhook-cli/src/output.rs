//! Standard output, for commands whose reader may go away.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints text, without its colours unless a terminal shows it. A closed pipe is no error.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    unless_closed(write!(stdout, "{text}").and_then(|()| stdout.flush()))
}

/// Prints these bytes exactly.
pub(crate) fn print_bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    unless_closed(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

fn unless_closed(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
