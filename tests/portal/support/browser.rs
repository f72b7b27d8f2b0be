//! A real Chromium. It needs `chromium` and `chromedriver` on the PATH.

use std::process::Command;

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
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
    /// For the driver's commands that are no part of WebDriver.
    session_url: String,
    _process: Process,
    _profile: TempDir,
}

impl Browser {
    pub async fn start(url: &str) -> Self {
        Self::start_with(url, true).await
    }

    /// Without `scripts`, a page runs none of its own.
    pub async fn start_with(url: &str, scripts: bool) -> Self {
        let (port, profile) = (process::free_port(), process::scratch_folder());
        let mut chromedriver = Command::new("chromedriver");
        let process =
            Process::listening_on(chromedriver.arg(format!("--port={port}")).env("TMPDIR", profile.path()), port).await;
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,2000 --lang=en-US";
        let flags: Vec<&str> =
            flags.split(' ').chain(nix::unistd::geteuid().is_root().then_some("--no-sandbox")).collect();
        let options = json!({"binary": which::which("chromium").unwrap(), "args": flags,
            "prefs": {"profile.managed_default_content_settings.javascript": if scripts { 1 } else { 2 }}});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([("goog:chromeOptions".to_owned(), options)].into_iter().collect());
        let driver = builder.connect(&format!("http://127.0.0.1:{port}")).await.unwrap();
        let session_url = format!("http://127.0.0.1:{port}/session/{}", driver.session_id().await.unwrap().unwrap());
        Self { driver, url: url.into(), session_url, _process: process, _profile: profile }
    }

    /// Opens a page with this person's cookie.
    pub async fn open(&self, person: &Client, path: &str) {
        let value = person.session.as_deref().unwrap_or_default();
        self.devtools("Network.setCookie", json!({"name": "berth_session", "value": value, "url": self.url})).await;
        self.go_to(&format!("{}{path}", self.url)).await;
    }

    pub async fn go_to(&self, url: &str) {
        self.driver.goto(url).await.unwrap();
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        let answer =
            reqwest::Client::new().post(format!("{}{path}", self.session_url)).json(&body).send().await.unwrap();
        answer.error_for_status().unwrap().json::<Value>().await.unwrap()["value"].take()
    }

    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.command("/goog/cdp/execute", json!({"cmd": command, "params": parameters})).await
    }

    pub async fn show_as(&self, width: u32, scheme: &str) {
        let screen = json!({"width": width, "height": 1400, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        )
        .await;
    }

    pub async fn screenshot(&self) -> Vec<u8> {
        self.driver.screenshot().await.unwrap()
    }

    /// Since the last call. That the page itself is a refusal is no error.
    pub async fn console_errors(&self) -> Vec<String> {
        let (own, log) =
            (self.driver.current_url().await.unwrap(), self.command("/se/log", json!({"type": "browser"})).await);
        let errors = log.as_array().unwrap().iter().filter(|entry| entry["level"] == "SEVERE");
        let messages = errors.map(|entry| entry["message"].as_str().unwrap().to_owned());
        messages.filter(|message| !message.starts_with(&format!("{own} - Failed to load resource"))).collect()
    }

    pub async fn press_keys(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        self.driver.perform_actions(strokes.fold(KeyActions::new("keyboard".into()), KeyActions::then)).await.unwrap();
    }

    /// Presses Tab until the focus is on the field of this name, or on what starts with this text.
    pub async fn tab_to(&self, wanted: &str) {
        let is_there = "const {name, textContent} = document.activeElement;
                        return document.activeElement !== document.body && (name === arguments[0] || textContent.trim().startsWith(arguments[0]))";
        for _ in 0..100 {
            self.press_keys("\u{e004}").await;
            if self.script(is_there, vec![json!(wanted)]).await == true {
                return;
            }
        }
        panic!("Tab never reaches {wanted}:\n{}", self.text("main").await);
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
