---
changes_file: changelog.yaml
changes_format: combined
keep_fragments: false
notesdir: fragments
output:
  - file: CHANGELOG.rst
    format: rst
sanitize_changelog: true
sections:
  - [breaking_changes, Breaking Changes]
  - [security_fixes, Security Fixes]
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
title: npuops.ascend
