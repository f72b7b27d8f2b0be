//! OpenID Connect: the code flow, with PKCE.

use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::*;
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{Identity, unreachable};
use crate::app::App;
use crate::config::Oidc;
use crate::error::{Error, Result};

pub const RETURN_PATH: &str = "/sign-in/oidc/return";
const TIMEOUT: Duration = Duration::from_secs(10);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// What the browser keeps while it is at the provider, so that any portal process can finish.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    state: String,
    nonce: String,
    verifier: String,
    pub next: String,
}

async fn send(request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    let answer = crate::http::client(TIMEOUT)?.execute(request.try_into()?).await?;
    let mut response = HttpResponse::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    *response.body_mut() = answer.bytes().await?.into();
    Ok(response)
}

/// The provider is asked each time, so that a new key works at once.
async fn discover(app: &App, settings: &Oidc) -> anyhow::Result<Client> {
    let provider = CoreProviderMetadata::discover_async(IssuerUrl::new(settings.issuer.clone())?, &send).await;
    let (id, secret) =
        (ClientId::new(settings.client_id.clone()), ClientSecret::new(settings.client_secret.reveal().into()));
    let client =
        CoreClient::from_provider_metadata(provider.context("cannot read the provider's settings")?, id, Some(secret));
    Ok(client.set_redirect_uri(RedirectUrl::new(app.config.site.link(RETURN_PATH))?))
}

pub async fn probe(app: &App, settings: &Oidc) -> anyhow::Result<()> {
    discover(app, settings).await.map(drop)
}

/// Gives the provider's page to go to.
pub async fn begin(app: &App, next: &str) -> Result<(Url, Attempt)> {
    let settings = app.config.sign_in.oidc.as_ref().ok_or(Error::NotFound)?;
    let (client, (challenge, verifier)) =
        (discover(app, settings).await.map_err(unreachable)?, PkceCodeChallenge::new_random_sha256());
    let scopes = settings
        .scopes
        .clone()
        .unwrap_or(vec!["profile".into(), "email".into()])
        .into_iter()
        .filter(|scope| scope != "openid");
    let request =
        client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
    let (url, state, nonce) = request.add_scopes(scopes.map(Scope::new)).set_pkce_challenge(challenge).url();
    Ok((
        url,
        Attempt {
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
            next: next.into(),
        },
    ))
}

/// `state` and `code` are what the provider sent the browser back with.
pub async fn finish(app: &App, attempt: Option<&Attempt>, state: &str, code: &str) -> Result<Identity> {
    let settings = app.config.sign_in.oidc.as_ref().ok_or(Error::NotFound)?;
    let Some(attempt) = attempt.filter(|attempt| attempt.state == state) else {
        return Err(Error::invalid("", "This sign-in was not begun in this browser, or took too long. Try again."));
    };
    if code.is_empty() {
        return Err(Error::invalid("", "The sign-on service did not sign you in. Try again."));
    }
    identify(app, settings, attempt, code).await.map_err(unreachable)
}

async fn identify(app: &App, settings: &Oidc, attempt: &Attempt, code: &str) -> anyhow::Result<Identity> {
    let client = discover(app, settings).await?;
    let exchange = client
        .exchange_code(AuthorizationCode::new(code.into()))?
        .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier.clone()));
    let tokens = exchange.request_async(&send).await.context("the provider refuses the code")?;
    let id_token = tokens.id_token().context("the provider sent no ID token")?;
    let verified = id_token
        .claims(&client.id_token_verifier(), &Nonce::new(attempt.nonce.clone()))
        .context("the ID token is not valid")?;
    let (issuer, subject) = (verified.issuer().to_string(), verified.subject().to_string());

    // The site chooses which claims matter, so the token that has just been verified is read again as plain JSON.
    let payload = BASE64_URL_SAFE_NO_PAD.decode(id_token.to_string().split('.').nth(1).unwrap_or_default())?;
    let mut claims: Map<String, Value> = serde_json::from_slice(&payload)?;
    let mut wanted = [&*settings.login_claim, "email", "name"].into_iter().chain(settings.groups_claim.as_deref());
    if let Some(url) = client.user_info_url().filter(|_| wanted.any(|claim| !claims.contains_key(claim))) {
        let request = crate::http::client(TIMEOUT)?.get(url.as_str()).bearer_auth(tokens.access_token().secret());
        let more: Map<String, Value> =
            request.send().await?.error_for_status()?.json().await.context("cannot read the user info")?;
        ensure!(more.get("sub") == claims.get("sub"), "the user info is about someone else");
        // An address and the word that it is verified must come from the same answer.
        if more.contains_key("email") {
            claims.remove("email_verified");
        }
        claims.extend(more);
    }
    let text = |claim: &str| Some(claims.get(claim)?.as_str()?.to_owned());
    let groups = match settings.groups_claim.as_ref().and_then(|claim| claims.get(claim)) {
        Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).map(String::from).collect(),
        one => one.and_then(Value::as_str).map(String::from).into_iter().collect(),
    };
    let is_email_verified = claims.get("email_verified") == Some(&Value::Bool(true));
    Ok(Identity {
        issuer,
        subject,
        login: text(&settings.login_claim),
        name: text("name"),
        email: text("email"),
        is_email_verified,
        groups,
    })
}
