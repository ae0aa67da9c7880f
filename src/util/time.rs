//! Parses the dates, times and timeouts in policies, waivers and examples.

use std::time::Duration;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Utc};

/// Parses a `YYYY-MM-DD` date. Other formats are rejected because they are ambiguous.
pub fn parse_date(text: &str) -> Option<NaiveDate> {
    text.parse().ok().filter(|_| text.find('-') == Some(4))
}

/// Parses a date and time with an optional UTC offset.
pub fn parse_datetime(text: &str) -> Option<(NaiveDateTime, Option<FixedOffset>)> {
    let (day, time) = text.split_once(['T', 't', ' '])?;
    let text = format!("{}T{}", parse_date(day)?, time.replace(' ', "").replace(['Z', 'z'], "+00:00"));
    ["%FT%T%.f", "%FT%R"].into_iter().find_map(|format| {
        let zoned = DateTime::parse_from_str(&text, &format!("{format}%#z"));
        let zoned = zoned.map(|datetime| (datetime.naive_local(), Some(*datetime.offset())));
        zoned.or_else(|_| NaiveDateTime::parse_from_str(&text, format).map(|datetime| (datetime, None))).ok()
    })
}

/// Parses a UTC timestamp. A date without a time means midnight, and a time without an offset means UTC.
pub fn parse_utc_datetime(text: &str) -> Option<DateTime<Utc>> {
    let (local, offset) = parse_datetime(text).or_else(|| Some((parse_date(text)?.into(), None)))?;
    Some(offset.map_or(Some(local), |offset| local.checked_sub_offset(offset))?.and_utc())
}

/// Converts `seconds` to a duration. Returns `None` unless it is positive and in range.
pub fn create_timeout(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero())
}
