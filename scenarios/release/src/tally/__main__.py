import sys

from tally import commonest

for word, count in commonest(sys.stdin.read()):
    print(count, word)
