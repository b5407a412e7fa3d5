//! Shortens each cell's period of the drive to the least. The equations propose the divisors. Where a narrow pulse could
//! hide from that test, the motion must also be the same when it begins that much later.

use super::cell::Cell;
use super::space::Space;
use super::tracer::{Leg, Tracer, Track};
use crate::error::Result;
use crate::problem::{Drive, DriveTest};

/// Two motions are compared in this many rows over a period, and are the same within this share of the scales.
const ROWS: usize = 64;
const SAME: f64 = 1e-6;
/// A map is compared at each iterate, up to this many.
const MAX_ITERATES: usize = 4096;
/// A drive that seems to repeat more often than this within `every` has not been felt at all.
const MAX_DIVISOR: f64 = 1e6;

/// The motion over a period, begun this much later.
fn delayed<'c>(space: &Space, cell: &'c Cell, period: f64, delay: f64) -> Leg<'c> {
    if space.is_map {
        let leg = cell.leg(&cell.generic, 1.0, MAX_ITERATES.min(period as usize), None);
        return Leg { time: leg.time + delay, ..leg };
    }
    let leg = cell.leg(&cell.generic, period / ROWS as f64, ROWS, None);
    // Neither the start nor a row must fall on a jump of the drive.
    Leg { time: leg.time + 0.382 * leg.interval + delay, ..leg }
}

fn are_same(space: &Space, cell: &Cell, a: &Option<Track>, b: &Option<Track>) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return false };
    a.rows.all().zip(b.rows.all()).all(|(a, b)| space.distance(a, b, &cell.scales) < SAME)
}

pub fn shorten(space: &Space, cell: &mut Cell, test: &mut DriveTest, tracer: &mut Tracer) -> Result<()> {
    let (Some(every), Some(given)) = (cell.every, cell.period()) else { return Ok(()) };
    let mut period = given;
    loop {
        let divisors = test.divisors(period, cell.viewpoint());
        let mut primes = divisors.primes;
        if divisors.are_doubtful && !primes.is_empty() {
            let delays = [0.0].into_iter().chain(primes.iter().map(|&prime| period / prime as f64));
            let legs: Vec<Leg> = delays.map(|delay| delayed(space, cell, period, delay)).collect();
            let tracks = tracer.run(&legs)?;
            let mut later = tracks[1..].iter();
            primes.retain(|_| later.next().is_some_and(|track| are_same(space, cell, &tracks[0], track)));
        }
        if primes.is_empty() {
            cell.drive = Drive::Period(period);
            return Ok(());
        }
        period /= primes.iter().map(|&prime| prime as f64).product::<f64>();
        if period * MAX_DIVISOR < every {
            return Ok(());
        }
    }
}
