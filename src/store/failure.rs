//! Says what went wrong with an object store, without its secrets.

use object_store::Error as StoreError;

use super::runtime::root_cause;
use super::url::without_secrets;
use crate::error::Error;

pub fn replaced() -> StoreError {
    StoreError::Precondition { path: String::new(), source: "the object was replaced or removed".into() }
}

pub fn read_failure(error: StoreError) -> Error {
    if matches!(error, StoreError::Precondition { .. }) {
        return Error::input_changed();
    }
    // The library's types for these errors are private.
    let message = error.to_string();
    if ["convert header to a str", "non UTF-8 characters"].iter().any(|words| message.contains(words)) {
        return Error::io("the object's metadata holds characters other than ASCII")
            .advise("remove those from its Content-Disposition and its custom metadata, or read a copy");
    }
    if message.contains("non-partial response") {
        return Error::io("the store sent the whole object, and not the range that was asked for")
            .advise("if it has `Content-Encoding: gzip`, remove that from its metadata; or read a copy");
    }
    failure(error)
}

pub fn failure(error: StoreError) -> Error {
    if let StoreError::InvalidPath { source } = &error {
        return Error::io(format!("the listing holds a key that cannot be used: {source}"))
            .advise("rename that object, or name a folder or objects that leave it out");
    }
    let secret = |name: &str| {
        ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|prefix| name.starts_with(prefix))
            && ["KEY", "SECRET", "TOKEN", "SAS", "SERVICE_ACCOUNT"].iter().any(|word| name.contains(word))
    };
    let secrets = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(secret));
    let cause =
        scrubbed(&root_cause(&error).to_string(), secrets.filter_map(|(_, value)| value.into_string().ok()));
    // Without credentials in the environment, the library asks the machine's metadata service.
    let unidentified =
        ["169.254.169.254", "metadata.google.internal"].iter().any(|host| error.to_string().contains(host));
    if matches!(error, StoreError::NotImplemented { .. }) || cause.contains("status code: 501") {
        return Error::io(format!("the store lacks a feature: {cause}")).advise(
            "a dataset needs conditional writes (If-Match, If-None-Match); write one file, or a local folder",
        );
    }
    let stage = if unidentified { "no credentials were found" } else { "the store failed" };
    Error::io(format!("{stage}: {cause}")).advise(
        "check the bucket, and the credentials, region and endpoint in AWS_*, GOOGLE_* or AZURE_* variables",
    )
}

/// A store's answer can quote the request, with its key and signature, so only its code is kept.
pub fn scrubbed(message: &str, secrets: impl Iterator<Item = String>) -> String {
    let (start, answer) = message.split_at(message.find(['<', '{']).unwrap_or(message.len()));
    let code =
        answer.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map_or("", |(code, _)| code);
    let words = start.split_whitespace().chain([code]).map(|word| match word.find("http") {
        Some(at) => format!("{}{}", &word[..at], without_secrets(&word[at..])),
        None => word.to_owned(),
    });
    let text = words.collect::<Vec<_>>().join(" ").trim_end_matches([' ', ':']).to_owned();
    secrets.filter(|secret| secret.len() >= 8).fold(text, |text, secret| text.replace(&secret, "***"))
}
