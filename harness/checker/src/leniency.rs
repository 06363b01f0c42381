//! Every way in which two values that differ as text may still not count as a lost change.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::InputError;

/// Declares an enum whose variants each have a public name and a meaning.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal: $meaning:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $type {
            $(#[doc = $meaning] $variant,)*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }
    };
}

named! {
    /// A way of storing a value that loses part of it. It fails the check unless allowed.
    Loss {
        ZeroDate = "zero-date": "an all-zero date is stored as NULL",
        ImpossibleDate = "impossible-date": "another date that does not exist is stored as NULL",
        ZeroDateAsEpoch = "zero-date-as-epoch": "a date that does not exist is stored as 1970-01-01",
        TwoDigitYear = "two-digit-year": "a year below 100 is moved into 1970-2069",
        FractionalSeconds = "fractional-seconds": "the target keeps fewer digits of a second",
        AmbiguousLocalTime = "ambiguous-local-time": "an instant is stored as a local time that occurs twice",
        IntegerAsBoolean = "integer-as-boolean": "a number other than 0 and 1 is stored as true",
        DecimalScale = "decimal-scale": "the target keeps fewer decimal places",
        FloatPrecision = "float-precision": "a number is rounded to the target's floating-point type",
        JsonNumber = "json-number": "a number inside JSON is rounded to a double",
        IntervalAsMicroseconds = "interval-as-microseconds": "months and days are averaged into microseconds",
        BitLength = "bit-length": "a bit string of varying length is stored without its length",
        FlattenedGeometry = "flattened-geometry": "a shape is stored as a flat list of x,y pairs",
        UnrepeatableColumn = "unrepeatable-column": "a computed column depends on when the pipeline ran",
    }
}

named! {
    /// A difference of form that counts as equal.
    Tolerance {
        NumberForm = "number-form": "numbers are compared by value: 1.50 is 1.5, and true is 1",
        TimeForm = "time-form": "dates, times and intervals are compared by value, as text or as counts from 1970",
        TimeZone = "time-zone": "an instant equals its wall-clock time in the check's time zone",
        CharPadding = "char-padding": "trailing spaces of a CHAR column are ignored",
        BinaryAsText = "binary-as-text": "bytes and bits equal their base64 or hexadecimal text",
        JsonForm = "json-form": "JSON is compared parsed: spacing, key order, escapes and number form are ignored",
        AsJson = "as-json": "a shape, array or hstore equals JSON with the same content",
        FloatWidened = "float-widened": "a 32-bit float equals the double of its decimal text",
        SignedZero = "signed-zero": "-0 equals 0",
        DorisFloatText = "doris-float-text": "this Doris release prints a floating-point number with fewer digits than it stores",
        DefaultSchema = "default-schema": "the name of a PostgreSQL object is the same with or without `public.`",
        EventType = "event-type": "a live row may be marked as inserted or as updated",
        SoftDelete = "soft-delete": "target rows that are marked as deleted are left out",
    }
}

impl FromStr for Loss {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let wanted = text.trim().to_ascii_lowercase().replace('_', "-");
        Self::ALL
            .iter()
            .copied()
            .find(|loss| loss.name() == wanted)
            .ok_or_else(|| {
                let names: Vec<_> = Self::ALL.iter().map(|loss| loss.name()).collect();
                InputError(format!("`{text}` is not a named loss; they are {}", names.join(", ")))
            })
    }
}
