//! Accepts wait while any transaction is open, so long operations commit in parts.

/// The most records that one part changes.
pub(crate) const PART_ROWS: usize = 500;

/// The most bytes that one part removes. `secure_delete` overwrites them with zeros, so a part with
/// large payloads would otherwise hold the write lock for long.
const PART_BYTES: i64 = 16 << 20;

/// A record's sequence number, and about how many bytes it holds.
pub(crate) type Weighed = (i64, i64);

/// The first records, up to the one that fills a part.
pub(crate) fn one_part(records: Vec<Weighed>) -> Vec<i64> {
    let mut room = PART_BYTES;
    let if_room = |(sequence, bytes)| {
        let fits = room > 0;
        room -= bytes;
        fits.then_some(sequence)
    };
    records.into_iter().map_while(if_room).collect()
}
