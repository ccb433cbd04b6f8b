//! Object stores and HTTP, behind blocking calls. No secret reaches a message.

#[cfg(feature = "cloud")]
mod bucket;
#[cfg(feature = "http")]
mod download;
#[cfg(feature = "cloud")]
mod failure;
#[cfg(feature = "http")]
mod runtime;
#[cfg(feature = "cloud")]
mod upload;
mod url;

#[cfg(feature = "cloud")]
pub use bucket::{Bucket, Condition, Object};
#[cfg(feature = "http")]
pub use download::Resource;
#[cfg(feature = "cloud")]
pub use runtime::Pending;
pub use url::{Scheme, is_url, without_secrets};

/// Azure quotes an entity tag in its answer about one object but not in a listing, and a proxy may mark it as weak.
pub fn same_tag(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
    a == b
}
