"""The guard tells edits of the header that break built programs from those that do not."""

import unittest

import guard

HEADER = guard.HEADER.read_text(encoding="utf-8")
FACTS = guard.facts_of(HEADER)

# The text to replace, its replacement, and what the guard must name.
BREAKS = [
    ("WF_API size_t wf_op_count(void);", "", "function wf_op_count is gone"),
    ("size_t wf_op_count(", "int wf_op_count(", "function wf_op_count was size_t(void)"),
    ("graph, double value", "graph, float value", "function wf_constant_float"),
    ("WF_FLOAT32 = 12", "WF_FLOAT32 = 20", "constant WF_FLOAT32 was 12, and is now 20"),
    ("WF_MAX_RANK 16", "WF_MAX_RANK 8", "constant WF_MAX_RANK"),
    ("(-1 - (int64_t)(range))", "(-2 - (int64_t)(range))", "constant WF_RANGE(0)"),
    ("int32_t wf_dtype;", "int64_t wf_dtype;", "type wf_dtype"),
    ("typedef int (*wf_tune", "typedef void (*wf_tune", "type wf_tune_callback was int(*)("),
    ("uint64_t plans;", "uint64_t early; uint64_t plans;", "field wf_stats.plans"),
    ("int32_t ndim;", "uint32_t ndim;", "field wf_tensor.ndim"),
    ("} wf_tensor;", "int late; } wf_tensor;", "struct wf_tensor was 48 bytes"),
]
ADDITIONS = [
    ("typedef int32_t wf_dtype;", "WF_API int wf_new(int a); typedef int32_t wf_dtype;", "wf_new"),
    ("WF_BOOL = 1,", "WF_BOOL = 1, WF_NEW = 99,", "constant WF_NEW: 99"),
    ("} wf_stats;", "uint64_t late; } wf_stats;", "field wf_stats.late"),
]


def edited(old, new):
    assert old in HEADER, old
    return guard.facts_of(HEADER.replace(old, new))


class Guard(unittest.TestCase):
    def test_changes_and_removals_are_breaks(self):
        for old, new, named in BREAKS:
            with self.subTest(named):
                self.assertIn(named, "\n".join(guard.breaks(FACTS, edited(old, new))))

    def test_additions_are_noticed_and_break_nothing(self):
        for old, new, named in ADDITIONS:
            with self.subTest(named):
                now = edited(old, new)
                self.assertEqual(guard.breaks(FACTS, now), [])
                self.assertIn(named, "\n".join(guard.additions(FACTS, now)))

    def test_the_names_of_parameters_do_not_count(self):
        self.assertEqual(edited("size_t position)", "size_t index)"), FACTS)

    def test_what_cannot_be_listed_is_refused(self):
        for new in ["WF_BOOL = 1, WF_NEXT,", "WF_BOOL = 1 }; extern int wf_global; enum {"]:
            with self.subTest(new), self.assertRaises(ValueError):
                edited("WF_BOOL = 1,", new)


if __name__ == "__main__":
    unittest.main()
