//! A real Chromium. It needs `chromium` and `chromedriver` on the PATH.

use std::process::Command;

use fantoccini::elements::Element;
use fantoccini::{ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::{self, Process};
use super::{Client, eventually};

pub struct Browser {
    driver: fantoccini::Client,
    url: String,
    _process: Process,
    _profile: TempDir,
}

impl Browser {
    pub async fn start(url: &str) -> Self {
        let (port, profile) = (process::free_port(), process::scratch_folder());
        let mut chromedriver = Command::new("chromedriver");
        let process =
            Process::listening_on(chromedriver.arg(format!("--port={port}")).env("TMPDIR", profile.path()), port).await;
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,2000";
        let flags: Vec<&str> =
            flags.split(' ').chain(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).collect();
        let options = json!({"binary": which::which("chromium").unwrap(), "args": flags});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([("goog:chromeOptions".to_owned(), options)].into_iter().collect());
        let driver = builder.connect(&format!("http://127.0.0.1:{port}")).await.unwrap();
        Self { driver, url: url.into(), _process: process, _profile: profile }
    }

    /// Opens a page with this person's cookie.
    pub async fn open(&self, person: &Client, path: &str) {
        self.driver.goto(&format!("{}/healthz", self.url)).await.unwrap();
        self.script("document.cookie = `berth_session=${arguments[0]}; path=/`", vec![json!(person.session)]).await;
        self.driver.goto(&format!("{}{path}", self.url)).await.unwrap();
    }

    async fn find(&self, locator: Locator<'_>) -> Element {
        match self.driver.wait().for_element(locator).await {
            Ok(element) => element,
            Err(error) => panic!("{locator:?}: {error}\n{}", self.text("main").await),
        }
    }

    /// Clicks the link, button, label or summary whose text starts so.
    pub async fn click(&self, text: &str) {
        let clickable = "self::a or self::button or self::label or self::summary";
        let path = format!("//main//*[({clickable}) and starts-with(normalize-space(), '{text}')]");
        self.find(Locator::XPath(&path)).await.click().await.unwrap();
    }

    pub async fn type_in(&self, name: &str, text: &str) {
        let field = self.find(Locator::Css(&format!("[name='{name}']"))).await;
        field.clear().await.unwrap();
        field.send_keys(text).await.unwrap();
    }

    /// Sets a date and a time. The keys that do so depend on the browser's language.
    pub async fn pick_time(&self, name: &str, local: &str) {
        let (date, time) = local.split_once('T').unwrap_or((local, ""));
        let script = "const field = document.querySelector(`[name='${arguments[0]}']`); field.value = arguments[1];
                      field.dispatchEvent(new Event('input', {bubbles: true}))";
        self.script(script, vec![json!(name), json!(date)]).await;
        self.script(script, vec![json!(format!("{name}.time")), json!(time)]).await;
    }

    pub async fn script(&self, script: &str, arguments: Vec<Value>) -> Value {
        self.driver.execute(script, arguments).await.unwrap()
    }

    pub async fn text(&self, selector: &str) -> String {
        let read = self.driver.execute("return document.querySelector(arguments[0])?.innerText", vec![json!(selector)]);
        // A page that is being replaced has no text yet.
        read.await.unwrap_or_default().as_str().unwrap_or_default().to_owned()
    }

    /// Waits, without reloading, until the page shows these words. Gives all of that element's text.
    pub async fn sees(&self, selector: &str, words: &str) -> String {
        eventually(&format!("{selector} shows {words}"), async || self.text(selector).await.contains(words)).await;
        self.text(selector).await
    }

    pub async fn path(&self) -> String {
        self.driver.current_url().await.unwrap().path().to_owned()
    }
}
