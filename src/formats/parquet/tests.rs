use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::file::metadata::ParquetMetaDataReader;

use super::zstd::ZstdPages;
use super::*;
use crate::formats::{Cells, PendingFile, TableFormat};

/// pyarrow wrote these, with several pages and row groups. `samples/make.py` has their values.
const SAMPLES: [&[u8]; 2] =
    [include_bytes!("samples/zstd-v1.parquet"), include_bytes!("samples/zstd-v2.parquet")];

fn words() -> Vec<String> {
    ["", "ab", "c"].map(String::from).into()
}

/// NaN, an empty cell, is not equal to itself.
fn filled(values: &[f64]) -> Vec<Option<f64>> {
    values.iter().map(|&value| (!value.is_nan()).then_some(value)).collect()
}

#[test]
fn zstd_pages_of_both_versions_are_read() {
    for sample in SAMPLES {
        let file = Parquet::new(sample.into()).unwrap();
        assert_eq!(file.names, ["plain", "gaps", "unsigned", "word"]);
        assert_eq!(file.rows, 300);
        let [plain, gaps, unsigned] = [0, 1, 2].map(|column| filled(&file.numbers(column).unwrap()));
        let (codes, found) = file.words(3).unwrap();
        assert_eq!(found, words());
        for row in 0..300 {
            let is_gap = row % 3 == 0 || (100..200).contains(&row);
            assert_eq!(plain[row], Some(row as f64 / 4.0));
            assert_eq!(gaps[row], (!is_gap).then_some((row % 7) as f64));
            assert_eq!(unsigned[row], Some(4294967295.0 - row as f64));
            assert_eq!(codes[row], row as u32 % 3);
        }
        assert!(file.numbers(3).unwrap_err().contains("`word` holds text"));
    }
}

#[test]
fn a_zstd_page_cannot_outgrow_its_claim() {
    let bytes = Bytes::from(SAMPLES[0]);
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap();
    // The first page has 100 values of 8 bytes.
    let chunk = footer.row_group(0).column(0).clone().into_builder().set_total_uncompressed_size(799);
    let mut pages = ZstdPages::new(Arc::new(bytes), &chunk.build().unwrap(), 200).unwrap();
    assert!(pages.get_next_page().unwrap_err().to_string().contains("larger than its column claims"));
}

#[test]
fn a_damaged_zstd_frame_is_an_error() {
    const FRAME_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
    for sample in SAMPLES {
        let mut bytes = sample.to_vec();
        let first_frame = bytes.windows(4).position(|four| four == FRAME_MAGIC).unwrap();
        bytes[first_frame] = 0;
        let file = Parquet::new(bytes.into()).unwrap();
        assert!(file.numbers(0).unwrap_err().contains("damaged"));
    }
}

#[test]
fn the_library_reads_the_pages_that_we_encode() {
    let reals = [0.1, f64::NAN, -5e-324];
    let block =
        [Cells::Whole(vec![7, -1, 1 << 40]), Cells::real(&reals[..]), Cells::Label(vec![2, 0, 2], words())];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.parquet");
    let header = ["n", "x", "word"].map(String::from);
    let mut writer =
        TableFormat::Parquet.writer(PendingFile::create(&path).unwrap(), &header, &block).unwrap();
    writer.write(&block).unwrap();
    writer.write(&block).unwrap();
    PendingFile::publish(vec![writer.finish("{}").unwrap()]).unwrap();

    let file = Parquet::new(std::fs::read(path).unwrap().into()).unwrap();
    assert_eq!(file.names, header);
    assert_eq!(file.metadata(METADATA), Some("{}"));
    assert_eq!(file.numbers(0).unwrap(), [7.0, -1.0, 1099511627776.0].repeat(2));
    assert_eq!(filled(&file.numbers(1).unwrap()), filled(&reals).repeat(2));
    assert_eq!(file.words(2).unwrap(), ([1, 0, 1].repeat(2), vec![String::new(), "c".to_owned()]));
}
