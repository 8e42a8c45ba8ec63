//! Words each scene, and counts whether it went as it should.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use tokio::time::timeout;

use crate::output::print;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();

#[derive(Default)]
pub(super) struct Report {
    scenes: usize,
    surprises: usize,
}

impl Report {
    /// Plays a scene that tells what it saw, and prints that.
    pub(super) async fn play(
        &mut self,
        title: &str,
        scene: impl Future<Output = anyhow::Result<String>>,
        expected: &str,
    ) -> anyhow::Result<()> {
        let seen = timeout(PATIENCE, scene).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let seen = seen.with_context(|| format!("{title}; RUST_LOG=debug shows more"))?;
        Ok(print(self.word(title, &seen, expected))?)
    }

    /// What was `seen`, and also what was `expected` where that differs.
    fn word(&mut self, title: &str, seen: &str, expected: &str) -> String {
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

pub(super) fn times(count: usize) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_surprise_fails_the_demo() {
        let mut report = Report::default();
        assert!(report.word("A forgery", "answered 200", "answered 401").contains("FAILED"));
        assert!(report.conclude().unwrap_err().to_string().starts_with("1 of 1 scenes"));
    }
}
