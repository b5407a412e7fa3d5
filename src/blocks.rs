//! Fills columns on all cores, in blocks that stay in the cache.

use std::ops::Range;

use rayon::prelude::*;

const BLOCK: usize = 1 << 11;

/// Calls `fill` with each block's rows, and with those rows of each column. The columns are of equal length.
pub fn fill<'a>(
    columns: impl IntoIterator<Item = &'a mut [f64]>,
    fill: impl Fn(Range<usize>, &mut [&mut [f64]]) + Sync,
) {
    let mut blocks: Vec<Vec<&mut [f64]>> = Vec::new();
    for column in columns {
        blocks.resize_with(column.len().div_ceil(BLOCK), Vec::new);
        for (block, rows) in blocks.iter_mut().zip(column.chunks_mut(BLOCK)) {
            block.push(rows);
        }
    }
    let fill_block =
        |(k, block): (usize, &mut Vec<&mut [f64]>)| fill(k * BLOCK..k * BLOCK + block[0].len(), block);
    match &mut blocks[..] {
        [] => {}
        [only] => fill_block((0, only)),
        blocks => blocks.par_iter_mut().enumerate().for_each(fill_block),
    }
}
