//! Pages that are compressed with zstd.
//!
//! The library's own codec is written in C. So the library is told that the pages are not compressed, and each
//! is decompressed here as it passes.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

/// A page's header holds its size as an `i32`.
const MAX_PAGE_BYTES: i64 = i32::MAX as i64;

pub struct ZstdPages {
    compressed: SerializedPageReader<Bytes>,
    decoder: FrameDecoder,
    /// No page is larger than its whole column chunk claims to be.
    max_page_bytes: u64,
}

fn damaged(why: impl std::fmt::Display) -> ParquetError {
    ParquetError::General(format!("zstd: {why}"))
}

impl ZstdPages {
    pub fn new(file: Arc<Bytes>, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let as_if_plain = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
        Ok(Self {
            compressed: SerializedPageReader::new(file, &as_if_plain, rows, None)?,
            decoder: FrameDecoder::new(),
            max_page_bytes: chunk.uncompressed_size().clamp(0, MAX_PAGE_BYTES) as u64,
        })
    }

    /// The page's first `plain_bytes` as they are, and the rest decompressed.
    fn decompress(&mut self, page: &[u8], plain_bytes: usize) -> Result<Bytes> {
        let (plain, mut frames) =
            page.split_at_checked(plain_bytes).ok_or_else(|| damaged("a page is cut short"))?;
        // This grows with the data, so a false claim of size reserves nothing.
        let mut bytes = plain.to_vec();
        while !frames.is_empty() {
            let room = self.max_page_bytes.saturating_sub(bytes.len() as u64);
            let frame =
                StreamingDecoder::new_with_decoder(&mut frames, &mut self.decoder).map_err(damaged)?;
            if frame.take(room + 1).read_to_end(&mut bytes).map_err(damaged)? as u64 > room {
                return Err(damaged("a page is larger than its column claims"));
            }
            let stated = self.decoder.get_checksum_from_data();
            if stated.is_some() && stated != self.decoder.get_calculated_checksum() {
                return Err(damaged("a page's checksum is wrong"));
            }
        }
        Ok(bytes.into())
    }
}

impl PageReader for ZstdPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.compressed.get_next_page()? else { return Ok(None) };
        match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => {
                *buf = self.decompress(buf, 0)?
            }
            Page::DataPageV2 { is_compressed: false, .. } => {}
            // Version 2 never compresses the levels, which come first.
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                *buf = self.decompress(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.compressed.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.compressed.skip_next_page()
    }
}

impl Iterator for ZstdPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
