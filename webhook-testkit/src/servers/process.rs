//! Child processes that cannot outlive the test process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::folder::Folder;

const PATIENCE: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Asks until there is an answer, or `None` once patience runs out.
pub(super) fn poll<T>(mut answer: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(answer) = answer() {
            return Some(answer);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    None
}

/// A shell that cleans up when its pipe closes. The kernel closes the pipe even after `kill -9`,
/// or when the owner is in a static and is never dropped.
#[derive(Debug)]
pub(super) struct Watchdog {
    shell: Child,
    pipe: Option<PipeWriter>,
}

impl Watchdog {
    /// `clean_up` is a shell command that finds `argument` in `$1`.
    pub(super) fn start(clean_up: &str, argument: impl AsRef<OsStr>) -> Self {
        let (reader, writer) = io::pipe().expect("open a pipe");
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("trap '' HUP INT QUIT TERM; read -r _; {clean_up}"), "watchdog"])
            .arg(argument)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // A group of its own, which Ctrl-C and a kill of the test's group do not reach.
            .process_group(0)
            .spawn()
            .expect("start /bin/sh");
        Self { shell, pipe: Some(writer) }
    }

    /// Puts off the clean-up for as long as the result is open.
    pub(super) fn hold(&self) -> PipeWriter {
        self.pipe.as_ref().and_then(|pipe| pipe.try_clone().ok()).expect("copy the pipe")
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.pipe = None;
        poll(|| self.shell.try_wait().transpose());
    }
}

/// How to end a process at once.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stop {
    Kill,
    /// Postgres's immediate shutdown. Unlike a kill, it ends the children and frees shared memory.
    Quit,
}

/// A running program, stopped when this is dropped.
#[derive(Debug)]
pub(super) struct Process {
    child: Child,
    log: PathBuf,
    stopper: Option<Watchdog>,
}

impl Process {
    pub(super) fn spawn(mut command: Command, folder: &Folder, stop: Stop) -> Self {
        let signal = match stop {
            Stop::Kill => "KILL",
            Stop::Quit => "QUIT",
        };
        // The program joins the watchdog's group, so no recycled pid can get the signal.
        let stopper = Watchdog::start(r#"kill -s CONT 0; kill -s "$1" 0"#, signal);
        let log = folder.path().join("log");
        let file = File::create(&log).expect("create a log");
        folder.adopt(&mut command);
        let child = command
            .env("LC_ALL", "C")
            .stdout(file.try_clone().expect("share the log"))
            .stderr(file)
            .process_group(stopper.shell.id().cast_signed())
            .spawn()
            .unwrap_or_else(|e| panic!("cannot start {}: {e}", command.get_program().display()));
        Self { child, log, stopper: Some(stopper) }
    }

    pub(super) fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("check on a child process")
    }

    pub(super) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stopper = None;
        if poll(|| self.child.try_wait().transpose()).is_none() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
