//! Typed expressions over the fields of a load's record. Values are text, as in stored rows.
//!
//! A BE evaluates every argument for every row, so an error in the unselected branch of `if` still fails the load.

mod arithmetic;
mod cast;
mod conditional;
mod text;
mod time;

use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::error::{DorisError, Outcome, doris_error};
use crate::sql::{Expression, Literal};
use crate::value::Type;

/// `None` is NULL.
pub type Value = Option<Vec<u8>>;
type Function = dyn Fn(Vec<Value>) -> Outcome<Value> + Send + Sync;

#[derive(Clone)]
pub struct Node {
    pub ty: Type,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Constant(Value),
    Field(usize),
    Call(Arc<Function>, Vec<Node>),
}

impl Node {
    /// `resolve` binds a column name. `zone` is the time zone of the load.
    pub fn bind(expression: &Expression, zone: &TimeZone, resolve: &dyn Fn(&str) -> Outcome<Self>) -> Outcome<Self> {
        match expression {
            Expression::Literal(literal) => Ok(Self::from_literal(literal)),
            Expression::Column(name) => resolve(name),
            Expression::Cast(operand, ty) => Self::bind(operand, zone, resolve)?.cast(*ty, zone),
            Expression::Call(name, arguments) => {
                let arguments = arguments.iter().map(|argument| Self::bind(argument, zone, resolve));
                let arguments = arguments.collect::<Outcome<_>>()?;
                Call { name, arguments, zone }.bind()
            }
        }
    }

    pub fn from_field(index: usize) -> Self {
        Self {
            ty: Type::String,
            kind: Kind::Field(index),
        }
    }

    pub fn from_constant(ty: Type, value: Value) -> Self {
        Self {
            ty,
            kind: Kind::Constant(value),
        }
    }

    fn from_literal(literal: &Literal) -> Self {
        match literal {
            Literal::Null => Self::from_constant(Type::TINYINT, None),
            Literal::Text(text) => Self::from_constant(Type::String, Some(text.clone().into_bytes())),
            Literal::Number(digits) => {
                let ty = arithmetic::infer_literal_type(digits);
                Self::from_constant(ty, ty.value_of(digits.as_bytes()))
            }
        }
    }

    fn from_function(
        ty: Type,
        arguments: Vec<Self>,
        function: impl Fn(Vec<Value>) -> Outcome<Value> + Send + Sync + 'static,
    ) -> Self {
        Self {
            ty,
            kind: Kind::Call(Arc::new(function), arguments),
        }
    }

    /// A call whose result is NULL if any argument is NULL.
    fn from_strict_function(
        ty: Type,
        arguments: Vec<Self>,
        function: impl Fn(&[Vec<u8>]) -> Outcome<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::from_function(ty, arguments, move |values| {
            let values: Option<Vec<_>> = values.into_iter().collect();
            values.map_or(Ok(None), |values| function(&values))
        })
    }

    fn is_null_literal(&self) -> bool {
        matches!(self.kind, Kind::Constant(None))
    }

    fn get_text_literal(&self) -> Option<&str> {
        match &self.kind {
            Kind::Constant(Some(text)) if self.ty.is_text() => str::from_utf8(text).ok(),
            _ => None,
        }
    }

    /// An error fails the whole load, whatever its filter ratio.
    pub fn evaluate<'a>(&self, read_field: &dyn Fn(usize) -> Option<&'a [u8]>) -> Outcome<Value> {
        match &self.kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Field(index) => Ok(read_field(*index).map(<[u8]>::to_vec)),
            Kind::Call(function, arguments) => {
                let values = arguments.iter().map(|argument| argument.evaluate(read_field));
                function(values.collect::<Outcome<_>>()?)
            }
        }
    }
}

/// A call whose arguments are bound.
struct Call<'a> {
    name: &'a str,
    arguments: Vec<Node>,
    zone: &'a TimeZone,
}

impl Call<'_> {
    fn bind(self) -> Outcome<Node> {
        let binders = [
            conditional::bind_call,
            arithmetic::bind_call,
            time::bind_call,
            text::bind_call,
        ];
        for bind_call in binders {
            if let Some(node) = bind_call(&self)? {
                return Ok(node);
            }
        }
        let name = self.name;
        let argument_count = self.arguments.len();
        Err(DorisError::not_implemented(format_args!(
            "the function {name} with {argument_count} arguments"
        )))
    }

    /// Casts each argument to the type at its index in `types`. The last type repeats.
    fn cast_arguments(&self, types: &[Type]) -> Outcome<Vec<Node>> {
        let mut arguments = Vec::new();
        for (index, argument) in self.arguments.iter().enumerate() {
            let ty = types[index.min(types.len() - 1)];
            arguments.push(argument.clone().cast(ty, self.zone)?);
        }
        Ok(arguments)
    }

    fn build_signature_error(&self) -> DorisError {
        let types = Vec::from_iter(self.arguments.iter().map(|argument| argument.ty.name()));
        DorisError::not_implemented(format_args!("{}({})", self.name, types.join(", ")))
    }
}

pub fn is_true(value: &Value) -> bool {
    value.as_deref() == Some(b"1".as_slice())
}

fn encode_boolean(truth: bool) -> Vec<u8> {
    vec![b'0' + u8::from(truth)]
}

/// Parses a value that a cast has produced.
fn parse_value<T: std::str::FromStr>(value: &[u8]) -> Outcome<T> {
    let parsed = str::from_utf8(value).ok().and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| doris_error!("[INTERNAL_ERROR]value {} is out of range", value.escape_ascii()))
}
