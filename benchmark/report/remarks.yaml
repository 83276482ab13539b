# One template for each kind of remark, by where a report shows it. remarks.py finds them, or a run
# records them in runner/remarks.py if only it can know.
#
# A field is one of the remark's values, or one of these, from its cells: systems, upstreams, strategies,
# corpora, pairings, attributes. A long list is cut short.
#   {x:all}    the whole list          {x:#clip}  a count, as in "3 clips"
#   {x:score}  as in .512              {x:gap}    as in +.012

# Above all else.
warning:
  synthetic: "Synthetic data: every score comes from models trained on generated speech."
  synthetic_input: "Synthetic data: the scores from {inputs:all} come from generated speech."
  synthetic_target: "Synthetic data: the scores on {corpora:all} come from generated speech."
  synthetic_source: "Synthetic data: the models that were trained on {corpora:all} learnt from generated speech."

# They put the ranking in doubt, and so follow it at once.
mistake:
  reversed_scale: >-
    Likely mistake: {attributes} on {corpora} correlates negatively with the predictions (mean r {r:score}).
    Check whether its scale is reversed there, or in what was trained on.
  swapped_classes: >-
    Likely mistake: {first} and {second} look swapped in {suspects}: {first_as_second:.0%} of {corpora}'s
    {first} is taken for {second}, and {second_as_first:.0%} of its {second} for {first}. Check the names of
    these classes there, and in what was trained on.
  unused_scale: >-
    Likely mistake: the {attribute} ratings of {corpus} span only {low:score} to {high:score} of 0..1. Check that
    `scale` gives the lowest and highest rating that a rater could choose.
  off_scale: "Likely mistake: {system} is on another scale than the labels of {corpus}: {mismatch}."
  distant_predictions: >-
    Likely mistake: {systems} follows {attributes} on {corpora}, but loses much CCC to offset or scale. It
    predicts {mean:.2f} ± {deviation:.2f}, and the labels are {label_mean:.2f} ± {label_deviation:.2f}. Check that
    both are on one scale; if they are, the score stands.

answer:
  nothing_scored: "There is no ranking, as there is no score that counts."
  nothing_shared: >-
    There is no ranking, as the systems share no source, corpus and attribute. Those that learnt from the same
    corpus need the same name for it in `source`.
  only_system: "{system} is the only ranked system{among}, with a mean {metric} of {mean:score}."
  best: "{system} is the best system{among}, with a mean {metric} of {mean:score}. Every other is ruled out."
  may_be_best: >-
    {system} has the highest mean {metric}{among} ({mean:score}), but {rivals} can't be ruled out as the best.
    That is no tie: more speakers and seeds would narrow the gaps' intervals.
  lead_untested: "{system} has the highest mean {metric}{among} ({mean:score}), but its lead over {rivals} is untested."
  unranked: "{system} is not ranked, as it lacks a score that counts for {attributes} on {pairings}."
  other_source: >-
    {system} is not ranked, as its `source` is {sources} and the ranking's is {ranked}. Report it apart, or
    name what it learnt from in a `source` column of its table.
  gap_on_shared_cells: "On the {shared:#cell} that they share, {systems} is {difference:gap} against {best} ({outcome})."
  better_than_baseline: "The baseline {baseline} is significantly worse than {systems}."
  worse_than_baseline: "The baseline {baseline} is significantly better than {systems}."
  near_baseline: "No system differs significantly from the baseline {baseline}, by a test that is stricter than the ranking's. That does not show that they are equal."
  not_compared: "The baseline shares no source, corpus and attribute with {systems}."
  adaptation_helped: "Adaptation helped significantly on {pairings}, for {strategies} against {baseline}."
  adaptation_hurt: "Adaptation hurt significantly on {pairings}, for {strategies} against {baseline}."
  adaptation_unclear: "Adaptation made no significant difference on {pairings}, for {strategies} against {baseline}."
  mixed_gain: "The change from {baseline} to {strategies} is not adaptation alone, as it includes {includes:all}."
  group_gaps: "By {column}, the gap between groups is significant in {significant:,} of {tests:#test}, for {systems} on {corpora}."
  no_group_gap: "By {column}, no gap is significant in {tests:#test}, which does not show that there is none."
  groups_untested: "By {column}, no gap between groups could be tested."

# What a published number must not be read without.
caveat:
  failed: "A step failed for {systems} on {pairings}, and run.json has the error."
  undefined: "A score is undefined (undef) for {systems} on {corpora}, as {reason}."
  collapsed: >-
    The predictions of {systems} have collapsed (!) on {pairings}: in some seed they vary far less than the labels.
  seen_corpus: >-
    {upstream} has seen {corpora:all} before this study. Its scores there are in brackets, and count in no
    ranking, marker or test.
  developed_on: >-
    The defaults of {strategies:all} were developed on {corpora:all}, so scores there may be higher than on a new corpus.
  shots: >-
    {strategies:all} had {shots:#labelled clip} of the target as shots. A system is ranked only among those
    with as many.
  all_shots: >-
    {strategies:all} had every labelled adaptation clip of the target as shots, which is up to {shots:,}. A
    system is ranked only among those with as many.
  per_speaker: >-
    {strategies:all} scored each clip against its speaker's other test clips. That takes every speaker to show the
    whole mix of emotions, and fails for one who doesn't.
  stated_mix: "The mix of classes in {corpora:all} was stated to {told:all}: {mix}."
  runs_differ: >-
    `{setting}` is {ours} for {system} and {theirs} for {other}, which come from different runs. That may be
    the cause of a lead.
  pruned: >-
    For {strategies}, {upstream} kept {kept} of its {of} blocks, so a change from the frozen model is not
    fine-tuning's alone. To tell the two apart, compare it with a frozen strategy that has `layer: {kept}`.
  raw_audio: "Unlike the others, {upstreams} heard pauses and level as recorded (`audio: raw`)."
  unknown_speakers: >-
    Scores on {corpora} have no interval and no test over speakers, as the speaker is unknown for {unknown:,} of
    {clips:#clip}. Name each clip's speaker in a `speaker` column.
  few_speakers: >-
    Scores of {attributes} on {corpora} have no interval and no test over speakers, which need varying labels
    from two or more speakers.
  two_speakers: "There are only two speakers in {corpora}, so tests and intervals there can show very little."
  one_seed: >-
    With one seed, {systems} can have no interval and no test over seeds. Run two or more, or leave `seed` out of
    an outside table if no seed would change the system.
  two_seeds: "With two seeds, the tests of {systems} can miss even a large gap. Run a third."
  one_finetuning: >-
    One fine-tuning serves all seeds of {systems}, which leaves no interval, and no test over seeds but on that same
    fine-tuning. Run two or more seeds with no `finetune.seed`.
  small_subsets: "Some pairs of systems are untested, as a subset had too few labels for a score."
  ranking_leaves_out: "The ranking leaves out scores of {attributes} on {pairings}, which some ranked system lacks."
  gaps_leave_out: "The ranking's gaps and tests leave out {pairings}, where too few speakers are known."
  untested_classes: "There are no test clips of {classes:all} in {corpora:all}, so scores there can't be compared with those on all classes."
  stray_classes: >-
    On {corpora}, {systems} predicts {classes:all}, which no clip there is labelled as. Each such class adds a 0 to
    the mean that gives its {metric}, however seldom it is predicted.
  untrained_classes: "There were no training clips of {classes:all} for {pairings}, so their test clips count as errors."
  labels_off_scale: >-
    The labels of {attributes} on {corpora} are not on 0..1. Their scores hold only if every system predicts on
    the labels' own scale.
  corpus_warning: "{corpora:all}: {text}"
  more_warnings: "run.json has {count} more warnings about the corpora."
  no_record: "With no run.json, every corpus is taken to be unseen in training."
  unchecked_table: "The source and test audio behind {tables} can't be checked, as a table has no run.json."
  format_1: >-
    Release 0.1.0 recorded neither the corpora's hashes nor every layer and setting. So a gain in {runs} may
    include more than is named, and other runs are matched with it only by sizes and settings.
  ungrouped_corpora: "There are no groups to compare in {corpora}: `{column}` needs 2 to {most} values in a corpus."
  ungrouped_clips: "In {corpus}, no group has the {clips:#clip} without a value of `{column}`."
  small_groups: "In {corpus}, there is no interval or test for {groups}, as a group needs two known speakers."
  group_lacks_classes: >-
    In {corpus}, {group} has no {classes}. A group's score is over its own clips, and a gap is over the classes
    that both groups have.
  # Recorded by a run.
  method: "{strategies}: {text}"
  diverged: >-
    Fine-tuning of {model} diverged in epoch {epoch}, and its best earlier epoch was kept. A lower `learning_rate`
    may score higher.
  unknown_training: "With no `trained_on`, {models} may have seen a corpus that is tested here."
  undeclared_training: "{model} has seen some of {corpora}, which its `trained_on` leaves out."
  clipped: >-
    {model}'s {attribute} lies well outside {low:g}..{high:g} for {share:.0%} of the clips, and was clipped. Give the
    model's `scale`.
  no_mix: >-
    No mix of classes is stated for {corpora}, so {strategies} adapted only cautiously, and probabilities take the
    classes to be equally common. Give the target a `mix`, such as `even` or `{{neutral: 0.8}}`, or ten or more `shots`.
  not_run: "No cell here has a target to adapt on, so there is no score for {strategies}."
  no_adaptation_clips: "With one speaker, there are no clips to adapt on in {corpora}, so no adapting strategy is tested there."
  frozen: "There are no parameters to fine-tune in {upstreams}, so every strategy had the same features."
  sentence: "{text}"  # of a run of format 1 or 2

# Folded away, and not in the terminal.
note:
  one_row: "With no training on these sources, the scores of {systems} are set against those from each of them."
  held_out: "Scores on {corpora} are on clips held out from the pooled sources, and so are not cross-corpus."
  taken_as_fixed: "No seed is given for {systems}, so none is taken to matter, and tests and intervals cover speakers only."
  stray_clips: "In {corpora}, the few clips with no known speaker count as one speaker's."
  unlabelled: "There are no labels of {attribute} in {corpora}."
  unscored: "There is no score for {attribute}, which no corpus labels or no system predicts."
  unlearnt: "There were no training labels of {attribute} for {pairings}."
  poor_last_layer: >-
    On the source's dev split, layer {layer} of {upstream} scores {best:score} and its last {last:score}, which
    is the one read by {strategies}. A strategy with `layer: auto` reads the best one.
  # Recorded by a run.
  sweep: >-
    {strategy} is the best of {settings} settings on source dev, for each upstream, source and fold: {chosen}.
    sweep.csv has every setting's dev score.
  ignored_classes: "{model} chooses among the study's classes only, without its {classes}."
