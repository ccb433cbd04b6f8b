//! Types as users write them: `int32`, `decimal(10,2)`, `date(%d/%m/%Y)`.

use std::str::FromStr;

use super::Type;
use crate::error::{Error, closest};

const NAMES: [(&str, Type); 15] = [
    ("string", Type::String),
    ("bool", Type::Bool),
    ("boolean", Type::Bool),
    ("int8", Type::Int8),
    ("int16", Type::Int16),
    ("int32", Type::Int32),
    ("int64", Type::Int64),
    ("float", Type::Float),
    ("double", Type::Double),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::Timestamp { zoned: false }),
    ("timestamp_utc", Type::Timestamp { zoned: true }),
    ("timestamp_ns", Type::TimestampNs { zoned: false }),
    ("timestamp_ns_utc", Type::TimestampNs { zoned: true }),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub kind: Type,
    /// How a date or time is written, if not as in ISO 8601.
    pub format: Option<String>,
}

impl FromStr for Declaration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bracketed = text.trim().strip_suffix(')').and_then(|text| text.split_once('('));
        let (name, detail) = bracketed.map_or((text, None), |(name, detail)| (name, Some(detail)));
        let name = name.trim().to_ascii_lowercase();
        let named = NAMES.iter().find(|(known, _)| *known == name).map(|(_, kind)| kind.clone());
        let refuse = |advice: &str| Error::usage(format!("`{text}` is not a type")).advise(advice);
        let kind = match (&*name, detail, named) {
            ("decimal", ..) => detail.and_then(decimal).ok_or_else(|| {
                refuse("write decimal(p,s), with 1 to 38 digits in all and s of them after the point")
            })?,
            ("binary", Some("base64"), _) => Type::Base64,
            ("binary", Some("hex"), _) => Type::Hex,
            ("binary", ..) => return Err(refuse("write binary(base64) or binary(hex)")),
            (_, None, Some(kind)) => kind,
            (_, Some(format), Some(kind)) => {
                return Self { kind, format: None }.with_format(format);
            }
            (_, _, None) => {
                let meant = closest(&name, NAMES.iter().map(|(name, _)| *name).chain(["decimal", "binary"]));
                return Err(refuse(&format!(
                    "{}the types are string, bool, int8, int16, int32, int64, float, double, decimal(p,s), \
                     date, time, timestamp, timestamp_ns and binary(base64)",
                    meant.map_or(String::new(), |meant| format!("did you mean {meant}? "))
                )));
            }
        };
        Ok(Self { kind, format: None })
    }
}

impl Declaration {
    pub fn with_format(self, format: &str) -> Result<Self, Error> {
        if !self.kind.is_temporal() {
            return Err(Error::usage(format!("the type {} takes no format, but has `{format}`", self.kind))
                .advise(
                    "only date, time and timestamp do; for numbers see --decimal-mark and --group-mark",
                ));
        }
        super::moments::check_format(format, &self.kind)?;
        Ok(Self { format: Some(format.to_owned()), ..self })
    }
}

fn decimal(digits: &str) -> Option<Type> {
    let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
    let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    ((1..=38).contains(&precision) && scale <= precision).then_some(Type::Decimal { precision, scale })
}

impl Type {
    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp { .. } | Self::TimestampNs { .. })
    }

    pub fn is_zoned(&self) -> bool {
        matches!(self, Self::Timestamp { zoned: true } | Self::TimestampNs { zoned: true })
    }

    /// A timestamp with or without a zone; any other type as it is.
    pub fn zoned(self, zoned: bool) -> Self {
        match self {
            Self::Timestamp { .. } => Self::Timestamp { zoned },
            Self::TimestampNs { .. } => Self::TimestampNs { zoned },
            other => other,
        }
    }

    pub fn is_numeric(&self) -> bool {
        self.arrow().is_numeric()
    }

    pub fn is_temporal(&self) -> bool {
        self.is_timestamp() || matches!(self, Self::Date | Self::Time)
    }
}
