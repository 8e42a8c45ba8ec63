//! Standard output, for commands whose reader may go away.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints text, without its colours unless a terminal shows it. A closed pipe is no error.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
