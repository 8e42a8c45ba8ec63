//! Words each scene, and counts whether it went as it should.

use anstyle::{AnsiColor, Style};

pub(super) const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();

#[derive(Default)]
pub(super) struct Report {
    scenes: usize,
    surprises: usize,
}

impl Report {
    /// What was `seen`, and also what was `expected` where that differs.
    pub(super) fn scene(&mut self, title: &str, seen: &str, expected: &str) -> String {
        self.scenes += 1;
        let heading = format!("\n{BOLD}{}. {title}{BOLD:#}", self.scenes);
        if seen == expected {
            return format!("{heading}\n   {GOOD}ok{GOOD:#}  {seen}\n");
        }
        self.surprises += 1;
        format!("{heading}\n   {BAD}FAILED{BAD:#}    {seen}\n   expected  {expected}\n")
    }

    pub(super) fn conclude(self) -> anyhow::Result<String> {
        let Self { scenes, surprises } = self;
        anyhow::ensure!(
            surprises == 0,
            "{surprises} of {scenes} scenes did not go as expected; RUST_LOG=debug shows more"
        );
        Ok(format!(
            "\nAll {scenes} went as expected. For a server of your own, see `webhook help serve`.\n"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_surprise_fails_the_demo() {
        let mut report = Report::default();
        assert!(report.scene("A forgery", "answered 200", "answered 401").contains("FAILED"));
        assert!(report.conclude().unwrap_err().to_string().starts_with("1 of 1 scenes"));
    }
}
