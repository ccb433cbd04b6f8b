//! Tells URLs from paths, and takes the secrets out of them.

/// The kinds of URL that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Http,
    S3,
    Google,
    Azure,
}

impl Scheme {
    pub fn of(url: &str) -> Option<Self> {
        Some(match url.split_once("://")?.0.to_ascii_lowercase().as_str() {
            "http" | "https" => Self::Http,
            "s3" => Self::S3,
            "gs" => Self::Google,
            "az" => Self::Azure,
            _ => return None,
        })
    }
}

/// Whether `text` starts with a scheme and `://`.
pub fn is_url(text: &str) -> bool {
    let is_scheme =
        |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'+');
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// A URL without its user, password and query. Other text is left as it is.
pub fn without_secrets(text: &str) -> String {
    let Some((scheme, mut rest)) = text.split_once("://").filter(|_| is_url(text)) else {
        return text.to_owned();
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    let port = authority[host_start..].rsplit(']').next().and_then(|host| host.split_once(':'));
    // A password that holds an unescaped `/`, `?` or `#` makes its start look like a port. No bucket has one.
    let is_bucket = !matches!(Scheme::of(text), Some(Scheme::Http) | None);
    let bad_port = port.is_some_and(|(_, port)| is_bucket || port.parse::<u16>().is_err());
    rest = &rest[rest.rfind('@').filter(|_| bad_port).map_or(host_start, |at| at + 1)..];
    let end = match is_bucket {
        false => rest.find(['?', '#']),
        // In a key, `?` is a glob's, unless a parameter follows before the next folder.
        true => rest
            .match_indices('?')
            .map(|(at, _)| at)
            .find(|&at| rest[at..].split('/').next().is_some_and(|segment| segment.contains('='))),
    };
    format!("{scheme}://{}", &rest[..end.unwrap_or(rest.len())])
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn secrets_go_and_all_else_stays() {
        for (given, shown) in [
            ("https://me:pass@host:8443/a@b.xml?token=1#x", "https://host:8443/a@b.xml"),
            ("http://[::1]:80/a@b?sig=x@y", "http://[::1]:80/a@b"),
            ("s3://KEY:se/cr?et@bucket/a.xml", "s3://bucket/a.xml"),
            ("s3://KEY:7/secret@bucket/a.xml", "s3://bucket/a.xml"),
            ("az://container/a.xml?sv=1&sig=2", "az://container/a.xml"),
            ("s3://bucket/day=1/part?#.xml", "s3://bucket/day=1/part?#.xml"),
            ("s3://b/y=202?/m=01/*.xml", "s3://b/y=202?/m=01/*.xml"),
            ("s3://b/y=202?/a.xml?sig=x/y", "s3://b/y=202?/a.xml"),
            ("folder/a?b=c@d.xml", "folder/a?b=c@d.xml"),
        ] {
            assert_eq!(without_secrets(given), shown);
        }
    }
}
