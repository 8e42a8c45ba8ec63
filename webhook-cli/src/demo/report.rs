//! Prints each scene, and whether it went as it should.

use anstyle::{AnsiColor, Style};

use crate::output::print;

pub(super) const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();

#[derive(Default)]
pub(super) struct Report {
    scenes: usize,
    surprises: usize,
}

impl Report {
    /// Prints what was `seen`, and also what was `expected` where that differs.
    pub(super) fn scene(&mut self, title: &str, seen: &str, expected: &str) -> std::io::Result<()> {
        self.scenes += 1;
        print(format_args!("\n{BOLD}{}. {title}{BOLD:#}\n", self.scenes))?;
        if seen == expected {
            return print(format_args!("   {GOOD}ok{GOOD:#}  {seen}\n"));
        }
        self.surprises += 1;
        print(format_args!("   {BAD}FAILED{BAD:#}    {seen}\n   expected  {expected}\n"))
    }

    pub(super) fn conclude(self) -> anyhow::Result<()> {
        let Self { scenes, surprises } = self;
        anyhow::ensure!(
            surprises == 0,
            "{surprises} of {scenes} scenes did not go as expected; RUST_LOG=debug shows more"
        );
        Ok(print(format_args!(
            "\nAll {scenes} went as expected. For a server of your own, see `webhook help serve`.\n"
        ))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_surprise_fails_the_demo() {
        let mut report = Report::default();
        report.scene("A forgery", "answered 200", "answered 401").unwrap();
        assert!(report.conclude().unwrap_err().to_string().starts_with("1 of 1 scenes"));
    }
}
