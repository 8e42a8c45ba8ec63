use std::process::{Child, Command, Stdio};

use reqwest::{Client, RequestBuilder, Response};
pub(crate) use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::NamedTempFile;
use webhook_kit::testkit::SignedRequest;

use super::{Admin, Finished, PATIENCE, Setup, TOKEN, eventually};

/// A child process. Dropping it kills it, and shows its log if the test is failing.
pub(crate) struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(mut command: Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn log(&self) -> String {
        text_of(&self.stderr)
    }

    /// Waits for a line of the log that holds this text, and answers with what follows it there.
    pub(crate) async fn logged(&mut self, text: &str) -> String {
        self.rest_of_line(text, Self::log).await
    }

    /// The same for standard output.
    pub(crate) async fn printed(&mut self, text: &str) -> String {
        self.rest_of_line(text, |process| text_of(&process.stdout)).await
    }

    async fn rest_of_line(&mut self, text: &str, output: fn(&Self) -> String) -> String {
        eventually(&format!("a line with {text:?}"), async || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let log = output(self);
            let rest = log.split_once(text).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || !has_ended, "the process ended without writing {text:?}");
            rest.map(|(line, _)| line.to_owned())
        })
        .await
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) async fn finish(&mut self) -> Finished {
        let status =
            eventually("the process to end", async || self.child.try_wait().unwrap()).await;
        Finished { code: status.code(), stdout: text_of(&self.stdout), stderr: self.log() }
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- log of process {} ---\n{}", self.child.id(), self.log());
        }
    }
}

/// A running `webhook serve`, with a client for it.
pub(crate) struct Node {
    pub(crate) process: Process,
    url: String,
    client: Client,
    /// Keeps the working directory.
    _setup: Setup,
}

impl Node {
    pub(crate) async fn start(setup: &Setup, command: Command) -> Self {
        let mut process = Process::spawn(command);
        let rest = process.logged("listening on ").await;
        let url = rest.split([' ', '"']).next().unwrap().to_owned();
        Self { process, url, client: client(&[]), _setup: setup.clone() }
    }

    /// Makes the client trust this PEM certificate.
    pub(crate) fn trusting(self, certificate: &str) -> Self {
        let certificate = reqwest::Certificate::from_pem(certificate.as_bytes()).unwrap();
        Self { client: client(&[certificate]), ..self }
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// A client for its admin listener.
    pub(crate) fn admin(&self) -> Admin {
        let log = self.process.log();
        let (_, rest) = log.split_once("admin at ").expect("an [admin] table");
        Admin::new(rest.split(' ').next().unwrap(), TOKEN)
    }

    /// The host and port.
    pub(crate) fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// A post that is ready to send, and can outlive the node.
    pub(crate) fn request(&self, source: &str, event: &SignedRequest) -> RequestBuilder {
        let post = self.client.post(format!("{}/in/{source}", self.url));
        post.headers(event.headers().clone()).body(event.body().clone())
    }

    /// Posts to the `crm` source, and answers with the status.
    pub(crate) async fn post(&self, event: &SignedRequest) -> u16 {
        self.request("crm", event).send().await.unwrap().status().as_u16()
    }

    /// Posts again after each 503, as a provider does, until the answer is 200.
    pub(crate) async fn deliver(&self, event: &SignedRequest) {
        let is_final = async || Some(self.post(event).await).filter(|&status| status != 503);
        assert_eq!(eventually("an answer other than 503", is_final).await, 200);
    }

    pub(crate) async fn get(&self, path: &str) -> Response {
        self.client.get(format!("{}{path}", self.url)).send().await.unwrap()
    }

    pub(crate) async fn wait_for_health(&self, status: u16) {
        let has_it = async || (self.get("/healthz").await.status() == status).then_some(());
        eventually(&format!("{status} from /healthz"), has_it).await;
    }

    /// Sends the signal, and waits for the process to end.
    pub(crate) async fn stop(&mut self, signal: Signal) -> Finished {
        self.process.signal(signal);
        self.process.finish().await
    }
}

fn client(roots: &[reqwest::Certificate]) -> Client {
    Client::builder().no_proxy().timeout(PATIENCE).tls_certs_only(roots.to_vec()).build().unwrap()
}
