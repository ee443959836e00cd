# Every warning and note, by its id.
#
#   text    what happened, and what that means for the figures
#   remedy  what the user can do about it, if anything
#
# A name in braces stands for one of the notice's figures, as in Python's str.format.

# Results of format 1 hold sentences, and no ids.
plain_text:
  text: "{text}"
