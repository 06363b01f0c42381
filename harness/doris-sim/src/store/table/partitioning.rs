//! The range partitions of a table, and the one to which a value belongs.

use jiff::civil::{DateTime, date};
use jiff::{Span, ToSpan};

use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{Model, PartitionSpec, PartitioningSpec};
use crate::store::schema::Column;
use crate::value::Type;

#[derive(Debug, Clone)]
pub struct Partitioning {
    pub slot: usize,
    pub ty: Type,
    /// The unit of `date_trunc`, if loads create partitions.
    pub auto_unit: Option<String>,
    /// Disjoint, in ascending order.
    pub partitions: Vec<Partition>,
    created_count: u64,
}

#[derive(Debug, Clone)]
pub struct Partition {
    /// Unique within the table, and never used again.
    pub number: u64,
    pub name: String,
    /// Inclusive. The partition that starts at the minimum of the type also holds NULL.
    pub lower: Vec<u8>,
    /// Exclusive. `None` for MAXVALUE.
    pub upper: Option<Vec<u8>>,
}

impl Partitioning {
    pub fn new(spec: PartitioningSpec, column: &Column, model: Model) -> Outcome<Self> {
        let name = &column.name;
        require!(
            column.key || model == Model::Duplicate,
            "The partition column must be KEY column: {name}"
        );
        require!(
            column.ty.is_time() || matches!(column.ty, Type::Integer { .. }),
            "Column[{name}] type[{}] cannot be a range partition key.",
            column.ty.name().to_uppercase()
        );
        if let Some(unit) = &spec.auto_unit {
            require!(
                column.ty.is_time(),
                "Auto Range Partition need Date/DateV2/Datetime/DatetimeV2 column as partition column"
            );
            require!(!column.nullable, "AUTO RANGE PARTITION doesn't support NULL column");
            find_period(DateTime::ZERO, unit)?;
        }
        let mut partitioning = Self {
            slot: column.slot,
            ty: column.ty,
            auto_unit: spec.auto_unit,
            partitions: Vec::new(),
            created_count: 0,
        };
        for partition in spec.partitions {
            partitioning.add_partition(partition)?;
        }
        Ok(partitioning)
    }

    pub fn add_partition(&mut self, spec: PartitionSpec) -> Outcome<()> {
        let name = spec.name;
        if self.find_by_name(&name).is_some() {
            require!(spec.if_not_exists, "Duplicate partition name {name}");
            return Ok(());
        }
        let parse_bound = |text: String| {
            let value = self.ty.value_of(text.as_bytes());
            value.ok_or_else(|| doris_error!("Invalid range value format: {text}"))
        };
        let upper = spec.upper.map(parse_bound).transpose()?;
        let lower = match spec.lower {
            Some(lower) => parse_bound(lower)?,
            None => self.find_implied_lower_bound(upper.as_deref()),
        };
        require!(
            self.is_below(&lower, upper.as_deref()),
            "Invalid range value format: The lower values must smaller than upper values"
        );
        let partition = self.build_partition(name, lower, upper)?;
        self.insert_partition(partition);
        Ok(())
    }

    /// `partition` is from [`Self::build_automatic_partition`], or has the range of one that was just removed.
    pub fn insert_partition(&mut self, partition: Partition) {
        self.created_count += 1;
        let number = self.created_count;
        let index = self.count_starting_at_or_below(&partition.lower);
        self.partitions.insert(index, Partition { number, ..partition });
    }

    pub fn find_by_name(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    pub fn find_by_value(&self, value: Option<&[u8]>) -> Option<&Partition> {
        let Some(value) = value else {
            return self
                .partitions
                .first()
                .filter(|first| first.lower == self.get_minimum());
        };
        let candidate = self.partitions[..self.count_starting_at_or_below(value)].last();
        candidate.filter(|partition| self.is_below(value, partition.upper.as_deref()))
    }

    /// The partition that a load creates for `value`, or `None` if loads create none.
    pub fn build_automatic_partition(&self, value: Option<&[u8]>) -> Outcome<Option<Partition>> {
        let (Some(unit), Some(value)) = (&self.auto_unit, value) else {
            return Ok(None);
        };
        let build_range_error = || doris_error!("Cannot create a partition for {}", value.escape_ascii());
        let time = String::from_utf8_lossy(value)
            .parse()
            .map_err(|_| build_range_error())?;
        let (start, length) = find_period(time, unit)?;
        let encode_bound = |time: DateTime| self.ty.value_of(time.to_string().as_bytes());
        let name = start.strftime("p%Y%m%d%H%M%S").to_string();
        let lower = encode_bound(start).ok_or_else(build_range_error)?;
        let upper = start.checked_add(length).ok().and_then(encode_bound);
        self.build_partition(name, lower, upper).map(Some)
    }

    /// The range as SHOW PARTITIONS prints it.
    pub fn format_range(&self, partition: &Partition) -> String {
        let type_name = self.ty.name().to_uppercase() + if self.ty.is_time() { "V2" } else { "" };
        let lower = partition.lower.escape_ascii();
        let upper = partition.upper.as_deref().unwrap_or(b"MAXVALUE").escape_ascii();
        format!("[types: [{type_name}]; keys: [{lower}]; ..types: [{type_name}]; keys: [{upper}]; )")
    }

    /// Fails if the range intersects that of an existing partition.
    fn build_partition(&self, name: String, lower: Vec<u8>, upper: Option<Vec<u8>>) -> Outcome<Partition> {
        let partition = Partition {
            number: 0,
            name,
            lower,
            upper,
        };
        for other in &self.partitions {
            let intersects = self.is_below(&partition.lower, other.upper.as_deref())
                && self.is_below(&other.lower, partition.upper.as_deref());
            require!(
                !intersects,
                "Range {} is intersected with range: {}",
                self.format_range(&partition),
                self.format_range(other)
            );
        }
        Ok(partition)
    }

    /// The end of the last partition that ends below `upper`.
    fn find_implied_lower_bound(&self, upper: Option<&[u8]>) -> Vec<u8> {
        let mut ends = self
            .partitions
            .iter()
            .filter_map(|partition| partition.upper.as_deref());
        let previous_end = ends.rfind(|end| self.is_below(end, upper));
        previous_end.map_or_else(|| self.get_minimum(), <[u8]>::to_vec)
    }

    fn count_starting_at_or_below(&self, value: &[u8]) -> usize {
        self.partitions
            .partition_point(|partition| self.ty.compare(&partition.lower, value).is_le())
    }

    fn is_below(&self, value: &[u8], upper: Option<&[u8]>) -> bool {
        upper.is_none_or(|upper| self.ty.compare(value, upper).is_lt())
    }

    fn get_minimum(&self) -> Vec<u8> {
        match self.ty {
            Type::Integer { bits } => (i128::MIN >> (128 - bits)).to_string().into_bytes(),
            ty => ty.value_of(b"0000-01-01").unwrap_or_default(),
        }
    }
}

/// The start and length of the `unit` that contains `time`.
fn find_period(time: DateTime, unit: &str) -> Outcome<(DateTime, Span)> {
    let day = time.date();
    Ok(match unit.to_lowercase().as_str() {
        "year" => (day.first_of_year().into(), 1.year()),
        "quarter" => (date(day.year(), (day.month() - 1) / 3 * 3 + 1, 1).into(), 3.months()),
        "month" => (day.first_of_month().into(), 1.month()),
        "week" => {
            let monday = day.saturating_sub(day.weekday().to_monday_zero_offset().days());
            (monday.into(), 1.week())
        }
        "day" => (day.into(), 1.day()),
        "hour" => (day.at(time.hour(), 0, 0, 0), 1.hour()),
        _ => return Err(DorisError::not_implemented(format_args!("partitioning by '{unit}'"))),
    })
}
