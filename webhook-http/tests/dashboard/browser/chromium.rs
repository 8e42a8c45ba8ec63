//! A headless Chromium that reaches only loopback, and cannot outlive the test.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fantoccini::elements::Element;
use fantoccini::wd::{WebDriverCompatibleCommand, WindowHandle};
use fantoccini::{Client, ClientBuilder, Locator};
use http::Method;
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use url::{ParseError, Url};

const PATIENCE: Duration = Duration::from_secs(120);

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--no-first-run",
    "--no-proxy-server",
];

/// Runs a program until the input closes, as it does however the test ends. Then it ends its own
/// process group, which holds only that program and the browser.
const SUPERVISOR: &str = r#""$@" & read -r _; kill -s KILL 0"#;

pub(super) struct Chromium {
    pub(super) client: Client,
    _driver: Driver,
}

struct Driver {
    supervisor: Child,
    folder: TempDir,
}

impl Driver {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let supervisor = Command::new("/bin/sh")
            .args(["-c", SUPERVISOR, "supervisor"])
            .arg(on_path(&["chromedriver"]))
            .arg("--port=0")
            .envs(["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, folder.path())))
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0)
            .spawn()
            .expect("start /bin/sh");
        Self { supervisor, folder }
    }

    async fn url(&self) -> String {
        eventually(async || {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
            let port = log.split_once("successfully on port ").and_then(|(_, s)| s.split_once('.'));
            let url = port.map(|(port, _)| format!("http://127.0.0.1:{port}"));
            url.ok_or(format!("chromedriver did not start:\n{log}"))
        })
        .await
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Waiting closes its input.
        self.supervisor.wait().expect("wait for chromedriver to end");
    }
}

fn on_path(names: &[&str]) -> PathBuf {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut paths = names.iter().flat_map(|name| folders.iter().map(move |at| at.join(name)));
    paths.find(|path| path.is_file()).unwrap_or_else(|| {
        panic!(
            "this test needs `{}` on PATH. Run scripts/test, which installs it, or \
             `apt-get install chromium chromium-driver`.",
            names[0]
        )
    })
}

/// Tries until it works. When patience runs out, the last error is the test's failure.
pub(super) async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Ok(found) => return found,
            Err(error) => assert!(Instant::now() < deadline, "{error}"),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

fn is_owned_by_root(path: &Path) -> bool {
    path.metadata().unwrap().uid() == 0
}

impl Chromium {
    pub(super) async fn start() -> Self {
        let binary = on_path(&["chromium", "chromium-browser"]);
        let (driver, mut flags) = (Driver::start(), FLAGS.to_vec());
        // Chromium refuses to start its sandbox as root.
        if is_owned_by_root(driver.folder.path()) {
            flags.push("--no-sandbox");
        }
        let options = json!({ "binary": binary, "args": flags });
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities([("goog:chromeOptions".to_owned(), options)].into_iter().collect())
            .connect(&driver.url().await)
            .await
            .unwrap_or_else(|error| panic!("{} did not start: {error}", binary.display()));
        Self { client, _driver: driver }
    }

    pub(super) async fn open(&self, url: &str) {
        self.client.goto(url).await.unwrap();
    }

    pub(super) async fn find(&self, xpath: &str) -> Element {
        eventually(async || {
            let found = self.client.find(Locator::XPath(xpath)).await;
            found.map_err(|error| format!("nothing matches {xpath}: {error}"))
        })
        .await
    }

    /// Clicks the link or the button with these words, and waits for the next page.
    pub(super) async fn click(&self, words: &str) {
        let xpath = format!("(//a | //button)[normalize-space() = '{words}']");
        let target = self.find(&xpath).await;
        self.run("window.isOld = true").await;
        target.click().await.unwrap();
        self.wait_until("!window.isOld && document.readyState == 'complete'").await;
    }

    /// Clicks the button again and again, ever more slowly, until the next page comes.
    pub(super) async fn click_impatiently(&self, words: &str) {
        self.find(&format!("//button[normalize-space() = '{words}']")).await;
        let script = format!(
            "window.isOld = true;
            const button = [...document.querySelectorAll('button')].find(it => it.innerText == '{words}');
            for (let wait = 100; wait < 100000; wait *= 2) setTimeout(() => button.click(), wait);"
        );
        self.client.execute(&script, Vec::new()).await.unwrap();
        self.wait_until("!window.isOld && document.readyState == 'complete'").await;
    }

    /// Goes to a new tab, and answers with the one that it left.
    pub(super) async fn new_tab(&self) -> WindowHandle {
        let (left, new) = (self.client.window().await.unwrap(), self.client.new_window(true).await);
        self.client.switch_to_window(new.unwrap().handle).await.unwrap();
        left
    }

    /// Types into the field that has this label.
    pub(super) async fn fill(&self, label: &str, text: &str) {
        let xpath = format!("//*[@id = //label[starts-with(., '{label}')]/@for]");
        self.find(&xpath).await.send_keys(text).await.unwrap();
    }

    /// Waits until the page shows the text.
    pub(super) async fn reads(&self, text: &str) {
        self.wait_until(&format!("document.body.innerText.includes({})", json!(text))).await;
    }

    async fn wait_until(&self, condition: &str) {
        let script = format!("return ({condition}) || document.body.innerText");
        eventually(async || match self.client.execute(&script, Vec::new()).await {
            Ok(Value::Bool(true)) => Ok(()),
            other => Err(format!("it is not so that {condition}: {other:?}")),
        })
        .await;
    }

    /// The value of an expression. The page's policy does not bind the driver.
    pub(super) async fn run(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap()
    }

    pub(super) async fn devtools(&self, command: &str, parameters: Value) {
        let command = DevTools(json!({ "cmd": command, "params": parameters }));
        self.client.issue_cmd(command).await.unwrap();
    }

    /// Signs in to the application around a portal.
    pub(super) async fn become_account(&self, origin: &str, account: &str) {
        let cookie = json!({ "url": origin, "name": "account", "value": account });
        self.devtools("Network.setCookie", cookie).await;
    }

    /// Lets the browser finish with its files, so that their folder can go.
    pub(super) async fn quit(self) {
        self.client.close().await.unwrap();
    }
}

#[derive(Debug)]
struct DevTools(Value);

impl WebDriverCompatibleCommand for DevTools {
    fn endpoint(&self, driver: &Url, session: Option<&str>) -> Result<Url, ParseError> {
        driver.join(&format!("session/{}/goog/cdp/execute", session.unwrap_or_default()))
    }

    fn method_and_body(&self, _: &Url) -> (Method, Option<String>) {
        (Method::POST, Some(self.0.to_string()))
    }
}
