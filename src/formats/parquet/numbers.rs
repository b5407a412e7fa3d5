//! A column of any numeric type as f64, and a duration as seconds.

use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::data_type::{
    BoolType, ByteArrayType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};

use super::Parquet;
use super::notes::{self, Count};

const EMPTY: f64 = f64::NAN;
/// Twice the size of Arrow's widest decimal. Printing a longer number would take quadratic time.
const MAX_DECIMAL_BYTES: usize = 64;
const DATES: &str = "holds dates, and not numbers: subtract a starting time to make durations of them";
const MONTHS: &str = "counts months or other periods of the calendar: give it in seconds";

/// What the stored values mean.
enum Meaning {
    Plain,
    Unsigned,
    Float16,
    /// With this many digits after the point.
    Decimal(i32),
    /// Ticks, of which this many make a second.
    Duration(f64),
    /// Months, days and milliseconds, as DuckDB writes a duration.
    Interval,
}

/// Parsing rounds once, where a division by a power of ten could round three times.
fn decimal(digits: impl std::fmt::Display, scale: i32) -> f64 {
    format!("{digits}e{}", -i64::from(scale)).parse().unwrap_or(EMPTY)
}

fn wide_decimal(bytes: &[u8], scale: i32) -> f64 {
    if bytes.len() > MAX_DECIMAL_BYTES { EMPTY } else { decimal(BigInt::from_signed_bytes_be(bytes), scale) }
}

fn float16(bytes: &[u8]) -> f64 {
    bytes.try_into().map_or(EMPTY, |bytes| half::f16::from_le_bytes(bytes).to_f64())
}

/// In seconds. `None` if it has months, whose length is unknown.
fn interval(bytes: &[u8]) -> Option<f64> {
    let &[[0, 0, 0, 0], days, milliseconds] = bytes.as_chunks().0 else { return None };
    let [days, milliseconds] = [days, milliseconds].map(|part| f64::from(u32::from_le_bytes(part)));
    Some((days * 86_400e3 + milliseconds) / 1e3)
}

impl Parquet {
    /// An empty cell is NaN.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>, String> {
        use Meaning::*;
        if let Some(index) = self.range_index(column) {
            return index.values(self.rows);
        }
        let refusal = |why: &str| format!("column `{}` {why}", self.names[column]);
        match (self.meaning(column).map_err(refusal)?, self.schema(column).physical_type()) {
            (Plain, Type::DOUBLE) => self.read::<DoubleType, _>(column, EMPTY, |&x| x),
            (Plain, Type::FLOAT) => self.read::<FloatType, _>(column, EMPTY, |&x| x.into()),
            (Plain, Type::BOOLEAN) => self.read::<BoolType, _>(column, EMPTY, |&x| x.into()),
            (Plain, Type::INT32 | Type::INT64) => self.whole_numbers(column, |x| x as f64),
            (Unsigned, Type::INT32) => self.whole_numbers(column, |x| (x as u32).into()),
            (Unsigned, Type::INT64) => self.whole_numbers(column, |x| x as u64 as f64),
            (Duration(ticks), Type::INT32 | Type::INT64) => self.whole_numbers(column, |x| x as f64 / ticks),
            (Decimal(scale), Type::INT32 | Type::INT64) => self.whole_numbers(column, |x| decimal(x, scale)),
            (Decimal(scale), Type::BYTE_ARRAY) => {
                self.read::<ByteArrayType, _>(column, EMPTY, |x| wide_decimal(x.data(), scale))
            }
            (Decimal(scale), Type::FIXED_LEN_BYTE_ARRAY) => {
                self.read::<FixedLenByteArrayType, _>(column, EMPTY, |x| wide_decimal(x.data(), scale))
            }
            (Float16, Type::FIXED_LEN_BYTE_ARRAY) => {
                self.read::<FixedLenByteArrayType, _>(column, EMPTY, |x| float16(x.data()))
            }
            (Interval, Type::FIXED_LEN_BYTE_ARRAY) => {
                let cells =
                    self.read::<FixedLenByteArrayType, _>(column, Some(EMPTY), |x| interval(x.data()))?;
                cells.into_iter().collect::<Option<_>>().ok_or_else(|| refusal(MONTHS))
            }
            // Spark's timestamps.
            (_, Type::INT96) => Err(refusal(DATES)),
            _ => Err(refusal("does not hold plain numbers")),
        }
    }

    fn whole_numbers(&self, column: usize, convert: impl Fn(i64) -> f64) -> Result<Vec<f64>, String> {
        if self.schema(column).physical_type() == Type::INT32 {
            self.read::<Int32Type, _>(column, EMPTY, |&x| convert(x.into()))
        } else {
            self.read::<Int64Type, _>(column, EMPTY, |&x| convert(x))
        }
    }

    /// Older writers give only the converted type, and newer types have only the logical one.
    fn meaning(&self, column: usize) -> Result<Meaning, &'static str> {
        use ConvertedType::*;
        let schema = self.schema(column);
        if schema.path().parts().len() > 1 || schema.max_rep_level() > 0 {
            return Err("holds lists or records: give each number a column of its own");
        }
        Ok(match (schema.logical_type_ref(), schema.converted_type()) {
            (Some(LogicalType::Float16), _) => Meaning::Float16,
            (Some(LogicalType::Decimal(decimal)), _) => Meaning::Decimal(decimal.scale),
            (_, DECIMAL) => Meaning::Decimal(schema.type_scale()),
            // A time of day is the duration since midnight, and fastparquet writes any duration as one.
            (Some(LogicalType::Time(time)), _) => Meaning::Duration(match time.unit {
                TimeUnit::MILLIS => 1e3,
                TimeUnit::MICROS => 1e6,
                TimeUnit::NANOS => 1e9,
            }),
            (_, TIME_MILLIS) => Meaning::Duration(1e3),
            (_, TIME_MICROS) => Meaning::Duration(1e6),
            (_, INTERVAL) => Meaning::Interval,
            (Some(LogicalType::Timestamp(_)), _) | (_, DATE | TIMESTAMP_MILLIS | TIMESTAMP_MICROS) => {
                return Err(DATES);
            }
            (_, UTF8 | ENUM) => return Err("holds text, and not numbers: convert it before saving"),
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64) => Meaning::Unsigned,
            (
                None | Some(LogicalType::Integer(_) | LogicalType::Unknown),
                NONE | INT_8 | INT_16 | INT_32 | INT_64,
            ) => {
                match self.count(column).ok_or("may have a unit, but the file's record of it is damaged")? {
                    Count::Plain => Meaning::Plain,
                    Count::Duration(ticks) => Meaning::Duration(ticks),
                    Count::Calendar => return Err(MONTHS),
                }
            }
            _ => return Err("does not hold plain numbers"),
        })
    }

    /// `None` if the file's record of it cannot be read.
    pub(super) fn count(&self, column: usize) -> Option<Count> {
        let name = &self.names[column];
        if !matches!(self.schema(column).physical_type(), Type::INT32 | Type::INT64) {
            Some(Count::Plain)
        } else if let Some(note) = self.metadata("ARROW:schema") {
            notes::count_in_arrow(note, name)
        } else if let Some(note) = self.metadata("org.apache.spark.sql.parquet.row.metadata") {
            notes::count_in_spark(note, name)
        } else {
            Some(Count::Plain)
        }
    }
}
