//! One person's calls to the API and visits to the pages.

use itertools::Itertools;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use scraper::{Html, Selector};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    pub token: Option<String>,
    pub session: Option<String>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Client {
    pub fn anonymous(url: &str) -> Self {
        berth::http::prepare_tls();
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).tls_certs_only([]);
        Self { http: http.build().unwrap(), url: url.into(), token: None, session: None }
    }

    /// The visitor who holds the cookie that `reply` set.
    pub fn signed_in_by(&self, reply: &Reply) -> Self {
        let cookie = reply.header("set-cookie").split(';').next().and_then(|pair| pair.split_once('='));
        Self { token: None, session: Some(cookie.expect("a cookie").1.into()), ..self.clone() }
    }

    pub fn call(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/api/v1{path}", self.url));
        self.token.iter().fold(request, |request, token| request.bearer_auth(token))
    }

    pub fn visit(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.session.iter().fold(request, |request, secret| request.header("cookie", format!("berth_session={secret}")))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.call(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.call(Method::POST, path).json(&body)).await
    }

    /// Posts a file.
    pub async fn send(&self, path: &str, file: impl Into<Vec<u8>>) -> Reply {
        Reply::to(self.call(Method::POST, path).body(file.into())).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.call(Method::PUT, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.call(Method::PATCH, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.call(Method::DELETE, path)).await
    }

    pub async fn page(&self, path: &str) -> Reply {
        Reply::to(self.visit(Method::GET, path)).await
    }

    pub async fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        Reply::to(self.visit(Method::POST, path).form(fields)).await
    }

    /// Sends a form of `page` as a browser would, with `changes` typed into it.
    pub async fn submit_form(&self, path: &str, page: &Reply, form: &str, changes: &[(&str, &str)]) -> Reply {
        let shown = page.fields(form);
        let kept = shown
            .iter()
            .map(|(name, value)| (&**name, &**value))
            .filter(|(name, _)| changes.iter().all(|(own, _)| own != name));
        self.submit(path, &kept.chain(changes.iter().copied()).collect_vec()).await
    }

    /// Gives the new request's id.
    pub async fn file(&self, request: Value) -> i64 {
        self.post("/requests", request).await.ok()["id"].as_i64().unwrap()
    }

    pub async fn request(&self, id: i64) -> Value {
        self.get(&format!("/requests/{id}")).await.ok()
    }

    pub async fn act(&self, id: i64, action: &str, body: Value) -> Reply {
        self.post(&format!("/requests/{id}/{action}"), body).await
    }

    /// Approves the latest revision.
    pub async fn approve(&self, id: i64) -> Reply {
        self.act(id, "approve", json!({"revision": self.request(id).await["revision"]})).await
    }

    /// A grant's state and sync, as "active applied".
    pub async fn grant(&self, id: i64) -> String {
        let grant = &self.request(id).await["grant"];
        [&grant["state"], &grant["sync"]].iter().filter_map(|word| word.as_str()).join(" ")
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let (http, request) = request.build_split();
        let call = super::openapi::Call::of(request.as_ref().unwrap());
        let response = http.execute(request.unwrap()).await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let reply = Self { status, headers, body: response.text().await.unwrap() };
        call.check(&reply);
        reply
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The JSON of a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.body);
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, words: &str) -> Value {
        assert!(
            self.status == status && self.body.contains(words),
            "not {status} {words}: {} {}",
            self.status,
            self.body
        );
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// A 422 that names this field first.
    #[track_caller]
    pub fn invalid(&self, field: &str, words: &str) {
        assert_eq!(self.refused(422, words)["field"], field, "{}", self.body);
    }

    /// Where a form that went through leads.
    #[track_caller]
    pub fn redirect(&self) -> &str {
        assert_eq!(self.status, 303, "{}", self.text("main"));
        self.header("location")
    }

    pub fn text(&self, selector: &str) -> String {
        let page = Html::parse_document(&self.body);
        let texts = page.select(&Selector::parse(selector).unwrap()).map(|found| found.text().join("")).collect_vec();
        texts.iter().flat_map(|text| text.split_whitespace()).join(" ")
    }

    fn fields(&self, form: &str) -> Vec<(String, String)> {
        let (page, select) = (Html::parse_document(&self.body), |selector: &str| Selector::parse(selector).unwrap());
        let field = |control: scraper::ElementRef| {
            let option = || control.select(&select("[selected]")).next().or(control.select(&select("option")).next());
            let value = match (control.value().name(), control.attr("type")) {
                ("textarea", _) => control.text().collect(),
                ("select", _) => option()?.attr("value")?.to_owned(),
                (_, Some("radio" | "checkbox")) => control.attr("checked").and(control.attr("value"))?.to_owned(),
                ("input", Some(kind)) if kind != "file" => control.attr("value")?.to_owned(),
                _ => return None,
            };
            Some((control.attr("name")?.to_owned(), value))
        };
        page.select(&select(&format!("{form} [name]"))).filter_map(field).collect()
    }

    pub fn attributes(&self, selector: &str, attribute: &str) -> Vec<String> {
        let page = Html::parse_document(&self.body);
        page.select(&Selector::parse(selector).unwrap())
            .filter_map(|found| Some(found.attr(attribute)?.into()))
            .collect()
    }
}
