//! Calls to the portal's API.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use chrono_tz::Tz;
use clap::Subcommand;
use itertools::Itertools;
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde_json::Value;

use super::asking::Ask;
use super::login::Login;
use super::text::{items, word};

const TIMEOUT: Duration = Duration::from_secs(60);

/// The portal's answer to a call that it did not carry out.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.words())]
pub struct Refusal {
    status: u16,
    pub problem: Value,
}

impl Refusal {
    pub const INVALID: u8 = 6;

    pub(super) fn not_signed_in() -> Self {
        Self { status: 401, problem: serde_json::json!({"status": 401}) }
    }

    pub fn exit_status(&self) -> u8 {
        match self.status {
            401 | 403 => 3,
            404 => 4,
            409 => 5,
            422 => Self::INVALID,
            _ => 1,
        }
    }

    fn words(&self) -> String {
        if self.status == 401 {
            return "you are not signed in, or your token has expired. Run `berth login URL`".into();
        }
        let others = items(&self.problem["alternatives"]).map(|one| format!("\n  Or: {}", word(&one["label"])));
        let faults = items(&self.problem["errors"]).map(|one| option(one).unwrap_or_default() + &word(&one["message"]));
        let faults = Some(faults.collect_vec().join("\n  ")).filter(|faults| !faults.is_empty());
        faults.unwrap_or_else(|| word(&self.problem["detail"])) + &others.collect::<String>()
    }
}

/// The option of `berth request` that a fault is about, to lead its message. A rule is about the whole request.
fn option(fault: &Value) -> Option<String> {
    let field = fault["field"].as_str()?;
    if let Some(id) = field.strip_prefix("answers.") {
        return Some(format!("--answer {id}=TEXT: "));
    }
    let (name, request) = (field.rsplit('.').next()?, Ask::augment_subcommands(clap::Command::new("request")));
    let mut options = request.get_subcommands().flat_map(clap::Command::get_arguments);
    let option = options.find(|option| option.get_id() == name && fault["rule"] != true)?;
    Some(format!("--{}: ", option.get_long()?))
}

pub struct Portal {
    http: reqwest::Client,
    login: Login,
}

impl Portal {
    pub fn new(login: Login) -> anyhow::Result<Self> {
        ensure!(
            crate::http::is_private(&login.url),
            "the portal's address must be https, or others could read your token"
        );
        Ok(Self { http: crate::http::client(TIMEOUT)?, login })
    }

    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", self.login.url.as_str().trim_end_matches('/'))
    }

    pub fn start(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, self.link(&format!("/api/v1{path}"))).bearer_auth(&self.login.token)
    }

    /// A slow answer shows a spinner, on a terminal.
    pub async fn finish(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        let spinner = indicatif::ProgressBar::new_spinner();
        let show = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            spinner.set_message("Waiting for the portal");
            spinner.enable_steady_tick(Duration::from_millis(100));
            std::future::pending().await
        };
        let answer = tokio::select! { answer = request.send() => answer, never = show => never };
        spinner.finish_and_clear();
        let answer = answer.context("cannot reach the portal")?;
        match answer.status() {
            reqwest::StatusCode::NO_CONTENT => Ok(Value::Null),
            status => {
                let body = answer
                    .json()
                    .await
                    .with_context(|| format!("{} is not Berth: it answers {status}", self.login.url))?;
                if status.is_success() {
                    Ok(body)
                } else {
                    Err(Refusal { status: status.as_u16(), problem: body }.into())
                }
            }
        }
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.finish(self.start(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &impl Serialize) -> anyhow::Result<Value> {
        self.finish(self.start(Method::POST, path).json(body)).await
    }

    /// The one in which the portal reads the times that this person types.
    pub async fn zone(&self) -> anyhow::Result<Tz> {
        Ok(serde_json::from_value(self.get("/me").await?["zone_in_use"].take())?)
    }

    /// The path of the cluster called `name`, or of the only one.
    pub async fn cluster(&self, name: Option<crate::values::Name>) -> anyhow::Result<String> {
        let names = match name {
            Some(name) => vec![name.to_string()],
            None => items(&self.get("/clusters").await?["items"]).map(|one| word(&one["name"])).collect_vec(),
        };
        let [only] = &names[..] else { bail!("name the cluster with --cluster: {}", names.join(", ")) };
        Ok(format!("/clusters/{only}"))
    }
}
